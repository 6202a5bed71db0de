# Sourced by the other scripts. Makes what they need inside this folder, and puts it on the PATH.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# provide PROGRAM PACKAGE [TEST]: takes PROGRAM from conda-forge into .tools/, unless the one at hand passes TEST.
provide() {
  local prefix="$ROOT/.tools/$1" conda
  [ -d "$prefix/bin" ] && PATH="$ROOT/.tools/bin:$PATH"
  command -v "$1" >/dev/null && "${3:-true}" && return
  conda=$(command -v micromamba || command -v mamba || command -v conda) || return
  echo "Installing $2 from conda-forge into .tools/" >&2
  "$conda" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$2" >&2 || return
  mkdir -p "$ROOT/.tools/bin"
  for program in "$1" $([ "$1" = node ] && echo npm npx); do ln -sf "../$1/bin/$program" "$ROOT/.tools/bin/"; done
  PATH="$ROOT/.tools/bin:$PATH"
}

require() {
  echo "$1 Install it, or install micromamba, and this script will get it from conda-forge." >&2
  exit 1
}

is_recent_node() {
  node -e 'const [major, minor] = process.versions.node.split("."); process.exit(+!(major * 1000 + +minor >= 22019))'
}

provide node 'nodejs=22' is_recent_node || require "Pi needs Node.js 22.19 or later."
if ! cmp -s "$ROOT/package-lock.json" "$ROOT/node_modules/.installed"; then
  echo "Installing Pi into node_modules/" >&2
  (cd "$ROOT" && npm ci --no-audit --no-fund --loglevel=error >&2 && cp package-lock.json node_modules/.installed)
fi
python3 "$ROOT/bridge/bootstrap.py" "${SETUP_PYTHON:---only}"
export PATH="$ROOT/.venv/bin:$ROOT/node_modules/.bin:$PATH"
