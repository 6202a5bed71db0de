from copy import deepcopy

from jsonschema import Draft202012Validator

from theta_bridge.pi.google_schemas import fit


def record(**fields):
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def use(name):
    return {"$ref": f"#/$defs/{name}"}


def test_a_schema_that_google_takes_is_left_alone():
    schema = record(one=use("A"), many={"type": "array", "items": use("A")}) | {"$defs": {"A": record(n={"const": 1})}}
    assert fit(schema) == schema


def test_one_field_of_a_loop_is_relaxed_and_the_rest_still_holds():
    definitions = {
        "Team": record(name={"type": "string"}, members={"type": "array", "items": use("Member")}),
        "Member": record(team=use("Team") | {"description": "Theirs."}, active={"const": True}),
    }
    schema = record(value=use("Team")) | {"$defs": definitions}
    before = deepcopy(schema)
    fitted = fit(schema)
    assert schema == before
    team, member = fitted["$defs"].values()
    assert (team["required"], member["required"]) == (["name"], ["team", "active"])
    assert team["properties"]["members"]["description"] == "Always give this."
    assert member["properties"]["team"] == {"anyOf": [use("Team")], "description": "Theirs."}
    assert member["properties"]["active"] == {"const": True, "type": "boolean", "description": "Always true."}
    assert not Draft202012Validator(fitted).is_valid({"value": {"name": "a", "members": [{"team": 1, "active": True}]}})
