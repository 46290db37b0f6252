# Sourced by the scripts: `ensure_venv run` or `ensure_venv test` leaves $root/.venv ready, and $python set.
root=$(CDPATH='' cd -P -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd)
python=$root/.venv/bin/python

venv_is_ready() {
  local stamp=$root/.venv/ready-$1 input
  [[ -x $python && -f $stamp && $(<"$stamp") == "$root" ]] || return 1
  # site-packages changes whenever something else adds or removes a package.
  for input in "$root"/{pyproject.toml,constraints.txt} "$root"/.venv/lib/*/site-packages; do
    if [[ $input -nt $stamp ]]; then return 1; fi
  done
}

ensure_venv() {
  venv_is_ready "$1" && return
  local candidate
  for candidate in python3 python3.{11..15} python; do
    if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' </dev/null 2>/dev/null; then
      "$candidate" "$root/scripts/_install.py" "$1" </dev/null >&2
      return
    fi
  done
  echo "planloop needs Python 3.11 or later on PATH." >&2
  return 1
}
