# Sourced by the other scripts. Makes what they need inside this folder, and puts it on the PATH.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
TOOLS=$ROOT/.tools
PATH=$TOOLS/bin:$PATH

has() {
  command -v "$1" >/dev/null
}

# link PROGRAM...: puts programs that lie under .tools/ on the PATH.
link() {
  mkdir -p "$TOOLS/bin"
  for program in "$@"; do ln -sf "../$program" "$TOOLS/bin/"; done
  hash -r
}

# from_conda PROGRAM PACKAGE...: installs the packages from conda-forge into .tools/PROGRAM.
from_conda() {
  local conda
  conda=$(command -v micromamba || command -v mamba || command -v conda) || return
  echo "Installing ${*:2} from conda-forge into .tools/" >&2
  "$conda" create --quiet --yes --prefix "$TOOLS/$1" --override-channels --channel conda-forge "${@:2}" >&2 || return
  link "$1/bin/$1"
}

require() {
  echo "$1 Install it, or install micromamba, and this script will get it from conda-forge." >&2
  exit 1
}

has_temporal() {
  has temporal || from_conda temporal temporalio-cli
}

need_tmux() {
  has tmux || from_conda tmux tmux || require "The tests of the terminal UI need tmux."
}

need_search_tools() {
  has rg || from_conda rg ripgrep || require "Pi's grep tool needs ripgrep."
  has fd || has fdfind || from_conda fd fd-find || require "Pi's find tool needs fd."
}

has_recent_node() {
  has node && has npm &&
    node -e 'const [major, minor] = process.versions.node.split("."); process.exit(+!(major * 1000 + +minor >= 22019))'
}

install_node() {
  if from_conda node nodejs=22; then
    link node/bin/npm node/bin/npx
  elif has npm; then
    echo "Installing node@22 from npm into .tools/" >&2
    npm install --prefix "$TOOLS/npm-node" --no-audit --no-fund --loglevel=error node@22 >&2 || return
    link npm-node/node_modules/.bin/node
  fi
  has_recent_node
}

has python3 || { echo "Theta needs Python 3.11 or later, as python3." >&2 && exit 1; }
has_recent_node || install_node || require "Pi needs Node.js 22.19 or later, with npm."
if ! cmp -s "$ROOT/package-lock.json" "$ROOT/node_modules/.installed"; then
  echo "Installing Pi into node_modules/" >&2
  (cd "$ROOT" && npm ci --no-audit --no-fund --loglevel=error >&2 && cp package-lock.json node_modules/.installed)
fi
python3 "$ROOT/bridge/bootstrap.py" --only-dev
unset PYTHONDONTWRITEBYTECODE # or each Python that starts would spend a second compiling the package
export PATH="$ROOT/.venv/bin:$ROOT/node_modules/.bin:$PATH"
