"""What counts as a secret, and how it is masked. Every token here is made up."""

import html
import json
import shlex
from base64 import b64encode
from urllib.parse import quote

import pytest

from theta_interp.secrets import Secrets, is_env_file, masked_like

FILLER = "madeUp0123" * 12
TOKENS = [
    "ghp_" + FILLER[:36],
    "github_pat_" + FILLER[:82],
    "glpat-" + FILLER[:20],
    "sk-ant-api03-" + FILLER[:95],
    "sk-proj-" + FILLER[:100],
    "sk-or-v1-" + FILLER[:64],
    "AIza" + FILLER[:35],
    "hf_" + FILLER[:34],
    "AKIA" + FILLER[:16].upper(),
    "sk_live_" + FILLER[:99],
    "xoxb-123-456-" + FILLER[:24],
    f"eyJ{FILLER[:20]}.eyJ{FILLER[:30]}.{FILLER[:43]}",
]


@pytest.mark.parametrize("around", ["{}", "a {} b", '"x\\n{}"', "\x1b[31m{}\x1b[0m", "https://x.test/?t={}&u=1"])
def test_a_token_of_a_known_form_is_masked_whole(around):
    for token in TOKENS:
        secrets = Secrets()
        masked = secrets.mask(around.format(token))
        (name,) = secrets.names_in(token)
        assert masked == around.format(f"MASKED_{name}")
        assert secrets.mask(masked) == masked


def test_values_come_from_the_environment_and_from_env_files(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "app/api").mkdir(parents=True)
    (tmp_path / ".env").write_bytes(b'\xef\xbb\xbfexport SHOP_SECRET="a \\"b\\" c&d" # note\r\nREGION=eu-west-1\r\n')
    (tmp_path / "app/api/.env.local").write_text(f"DB=postgres://me:swordfish@db/x\nMAPS={FILLER[:20]} # ours\n")
    (tmp_path / "app/.env.example").write_text("SHOP_SECRET=fill-this-in\n")
    environment = {"PGPASSWORD": "hunter2", "TOKEN_CAP": "100000", "SSH_KEY": str(tmp_path), "DB_PASS": "postgres"}
    secrets = Secrets.of(tmp_path / "app", environment)

    text = f'-phunter2 swordfish {FILLER[:20]} a "b" c&d a%20%22b%22%20c%26d ' + json.dumps('a "b" c&d')
    shop = "MASKED_SHOP_SECRET"
    assert secrets.mask(text) == f'-pMASKED_PGPASSWORD MASKED_DB_PASSWORD MASKED_MAPS {shop} {shop} "{shop}"'
    harmless = f"eu-west-1 fill-this-in 100000 {tmp_path} postgres"
    assert (secrets.mask(harmless), secrets.names_in(harmless)) == (harmless, [])
    assert secrets.reveal({"p": ["MASKED_PGPASSWORD", "MASKED_OTHER"]}) == {"p": ["hunter2", "MASKED_OTHER"]}


def test_a_secret_that_one_part_gives_away_is_masked_in_all():
    value = {"label": "Why? s3cr3t-valu…", "s3cr3t-value-1": ["+ SHOP_SECRET=s3cr3t-value-1", 1, None]}
    assert Secrets().mask(value) == {
        "label": "Why? MASKED_SHOP_SECRET…",
        "MASKED_SHOP_SECRET": ["+ SHOP_SECRET=MASKED_SHOP_SECRET", 1, None],
    }


@pytest.mark.parametrize("secret", ['p@ss"w\\rd/<Kx93>&é', 'it\'s "Kx93" here'])
def test_a_secret_as_programs_print_it(tmp_path, secret):
    secrets = Secrets.of(tmp_path, {"DB_PASSWORD": secret})
    for spell in (repr, json.dumps, quote, shlex.quote, html.escape, lambda text: json.dumps(repr(text))):
        assert secrets.mask(spell(secret)).strip("'\"") == "MASKED_DB_PASSWORD"
    for user in ("u", "us", "usr"):
        assert len(secrets.mask(b64encode(f"{user}:{secret}".encode()).decode()).replace("MASKED_DB_PASSWORD", "")) < 10


def test_keys_headers_and_addresses():
    key = f"-----BEGIN RSA PRIVATE KEY-----\n{FILLER[:64]}\n{FILLER[1:65]}\n-----END RSA PRIVATE KEY-----"
    for text in (key, json.dumps(key), f"Authorization: Bearer {FILLER[:30]}", f"redis://:{FILLER[:9]}@cache"):
        assert "Up01" not in Secrets().mask(text)


def test_ordinary_text_stays():
    text = """commit 064640b5d0c7a1e2f3a4b5c6d7e8f90123456789 task-management-framework-for-everybody-2024
    API_KEY=os.environ["K1"] TOKEN=$TOKEN https://user:${PASSWORD}@host MAX_TOKENS=128000 the bearer responsibilities"""
    assert Secrets().mask(text) == text


def test_a_number_is_a_secret_unless_it_is_a_quantity(tmp_path):
    (tmp_path / ".env").write_text("PIN_SECRET=48291736\nDOOR_KEY_2=771204\nTOKEN_EXPIRY=604800\nMAX_TOKEN=128000\n")
    masked = Secrets.of(tmp_path, {}).mask("48291736 771204 604800 128000")
    assert masked == "MASKED_PIN_SECRET MASKED_DOOR_KEY_2 604800 128000"


@pytest.mark.parametrize(
    ("around", "secret", "name"),
    [
        ("[pypi]\r\nusername = me\r\npassword = {}\r\n", "MadeUp8841zz", "PASSWORD"),
        ("[client]\npassword={}", "swordfish", "PASSWORD"),
        ("[default]\naws_secret_access_key = {}", "made/Up+0123(x", "AWS_SECRET_ACCESS_KEY"),
        ('{"client_secret": "{}", "a": 1}', "MadeUp5521", "CLIENT_SECRET"),
        ('{"password":"{}"}', 'made \\"up\\" words', "PASSWORD"),
        ('"{\\"apiKey\\": \\"{}\\"}"', "MadeUp5521", "APIKEY"),
        ("db:\n  password: {} # ours\n", "MadeUpPw992", "PASSWORD"),
        ("db:\n  - password: {}\n", "swordfish", "PASSWORD"),
        ("c.yml:2:  oauth_token: {}", "made0up1", "OAUTH_TOKEN"),
        ("connect(password='{}')", "Password1", "PASSWORD"),
        ("Server=db;Password={};Pooling=true", "made!up", "PASSWORD"),
        ("<server><password>{}</password></server>", "MadeUp77", "PASSWORD"),
    ],
)
def test_a_label_gives_a_secret_away(around, secret, name):
    text, masked = around.replace("{}", secret), around.replace("{}", f"MASKED_{name}")
    assert Secrets().mask([text, f"Use {secret} now"]) == [masked, f"Use MASKED_{name} now"]
    assert Secrets().mask(masked) == masked_like(masked, text) == masked
    assert Secrets().names_in(text) == []


def test_a_key_is_a_label_too():
    assert Secrets().mask([{"password": "swordfish", "token": "identifier"}]) == [
        {"password": "MASKED_PASSWORD", "token": "identifier"}
    ]


CODE = """
password = request.form["password"]
password = getpass()
password = entered
password = self.password1
password = new_password2
secret = sha256_digest
token = tokens[100000]
password: string
password: string;
password: String?
password: SecretStr
password: Uint8Array
private_key: Ed25519PrivateKey
Token: "#d8dee9"
password: Optional[str] = None
password: string | null
password: process.env.DB_PW!
password: userInput,
login(user, password=password1)
if password == "other1":
password: ${{ secrets.DB_1 }}
password: "{{ vault_db_1 }}"
password: !secret db_1
password: *shared
password = %(db_1)s
secret: tls-certificate
id-token: write
max_token = 100000
"password": "Enter your password"
"password": "Must have 8 characters"
"password": "required"
"password": "DB_PASSWORD_2"
"password": {"type": "string"}
"js-token": "^4.0.0"
private_key: ~/.ssh/id_ed25519
Wrong password: please try again
"""


def test_code_and_prose_after_a_label_stay():
    assert Secrets().mask(CODE) == CODE


def test_thousands_of_passwords_are_each_masked():
    passwords = [f"{number:04x}-pw7" for number in range(3000)]
    masked = Secrets().mask("".join(f"password: {each}\n({each})\n" for each in passwords))
    assert "pw7" not in masked and masked.endswith("password: MASKED_PASSWORD_3000\n(MASKED_PASSWORD_3000)\n")


def test_two_secrets_get_two_masks():
    assert Secrets().mask([TOKENS[0], TOKENS[0][:-1] + "x"]) == ["MASKED_GITHUB_TOKEN", "MASKED_GITHUB_TOKEN_2"]


def test_a_mask_matches_one_word_and_nothing_more():
    model = {"query": "Use MASKED_KEY, then MASKED_KEY"}
    assert masked_like(model, {"query": "Use abc, then abc"}) == model
    for other in (
        "Use abc, then abc now",
        "Use , then abc",
        "Try abc, then abc",
        "Use abc, and abc",
        "Use MASKED_B, then a",
    ):
        assert masked_like(model, {"query": other}) == {"query": other}


def test_env_files_by_name():
    names = [".env", ".env.local", "prod.env", ".envrc", ".env.example", "env", "env.py", ".environment"]
    assert list(filter(is_env_file, names)) == names[:4]
