import json
import subprocess

import pytest

from harness.project import ROOT

CALLER = """
import { createInterface } from "node:readline";
const providers = await import(process.argv[1]);
for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...given] = JSON.parse(line);
  const before = JSON.stringify(given);
  const result = providers[name](...given);
  if (JSON.stringify(given) !== before) throw new Error(`${name} changed its arguments`);
  console.log(JSON.stringify(result));
}
"""


@pytest.fixture(scope="session")
def shim():
    """Calls a function of node-shim/providers.ts, with Pi's own library behind it."""
    flags = ["--experimental-transform-types", "--no-warnings", "--input-type=module"]
    command = ["node", *flags, "-e", CALLER, (ROOT / "node-shim" / "providers.ts").as_uri()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as node:

        def call(name, *arguments):
            print(json.dumps([name, *arguments]), file=node.stdin, flush=True)
            return json.loads(node.stdout.readline())

        yield call
