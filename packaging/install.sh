#!/bin/sh
# Installs, upgrades or removes memd, from an unpacked tarball. What memd has stored is never touched.
set -eu
umask 022

usage() {
  cat << END
Usage: install.sh [--prefix DIR] [--remove]
  --prefix DIR  where bin/, lib/ and share/ are [default: ~/.local]
  --remove      unwire your agents, stop the daemon and delete the installed files
END
}

fail() {
  echo "install.sh: $*" >&2
  exit 1
}

here=$(dirname "$(realpath "$0")")
prefix='' action=install_memd
while [ $# -gt 0 ]; do
  case $1:${2:+given} in
    --prefix:given) prefix=$2 && shift ;;
    --prefix=?*) prefix=${1#*=} ;;
    --remove:*) action=remove_memd ;;
    -h:* | --help:*) usage && exit ;;
    *) usage >&2 && exit 2 ;;
  esac
  shift
done
# The copy that is installed knows its own prefix.
if [ -f "$here/manifest" ]; then prefix=${prefix:-${here%/lib/memd}}; fi
case $prefix in
  '') prefix=$HOME/.local ;;
  \~/*) prefix=$HOME/${prefix#??} ;;
  /*) ;;
  *) prefix=$PWD/$prefix ;;
esac
memctl=$prefix/bin/memctl
manifest=$prefix/lib/memd/manifest

# Deletes the files named on stdin, and the folders of memd's own that this empties.
delete() {
  while read -r file; do rm -f "$prefix/$file"; done
  find "$prefix/share/doc/memd" "$prefix/lib/memd" -depth -type d -empty -delete 2> /dev/null || true
}

# Usage: draft FILE MODE < CONTENT
draft() {
  mkdir -p "$(dirname "$prefix/$1")"
  cat > "$prefix/$1.memd-new"
  chmod "$2" "$prefix/$1.memd-new"
}

install_memd() {
  [ -f "$here/bin/memd" ] || fail "to install, run the install.sh of an unpacked tarball"
  version=$("$here/bin/memd" --version) || fail "this build does not run here, so nothing was changed"
  cd "$here"
  # memctl comes last, as it refuses a memd that is older than itself.
  files=$(find share -type f && printf '%s\n' lib/memd/install.sh lib/memd/manifest bin/memd bin/memctl)
  earlier=$(cat "$manifest" 2> /dev/null || true)

  # All is written before anything is replaced, so a full disk leaves the old version whole.
  trap 'echo "$files" | sed "s/$/.memd-new/" | delete' EXIT
  trap 'exit 1' HUP INT TERM
  quoted=$(printf '"%s"' "$prefix/bin/memd" | sed 's/%/%%/g; s/[\\&|]/\\&/g')
  for file in $files; do
    case $file in
      bin/*) draft "$file" 755 < "$here/$file" ;;
      lib/memd/install.sh) draft "$file" 755 < install.sh ;;
      lib/memd/manifest) echo "$files" | draft "$file" 644 ;;
      */memd.service) sed "s|^ExecStart=/usr/bin/memd|ExecStart=$quoted|" "$file" | draft "$file" 644 ;;
      *) draft "$file" 644 < "$here/$file" ;;
    esac
  done
  # Renaming leaves a running program its file, and never shows a hook half of one.
  for file in $files; do mv -f "$prefix/$file.memd-new" "$prefix/$file"; done
  trap - EXIT
  echo "$earlier" | grep -vxF -e "$files" -e '' | delete
  echo "Installed $version in $prefix."

  if [ -z "$earlier" ]; then
    echo "Next, wire it into your agents: $memctl setup"
  elif [ "$("$memctl" stop --json)" = '{"stopped":true}' ]; then
    "$memctl" status > /dev/null
    echo "Restarted the daemon."
  fi
  found=$(command -v memctl || true)
  if [ -z "$found" ]; then
    echo "Add $prefix/bin to your PATH."
  elif [ "$(realpath "$found")" != "$(realpath "$memctl")" ]; then
    echo "Your PATH finds another memctl first: $found"
  fi
}

# Usage: unwire PROGRAM FILE [TARGET]. What is wired to another installation stays so.
unwire() {
  if grep -qsF "\"$(realpath "$prefix/bin/$1")\"" "$2"; then
    "$memctl" setup --remove ${3:+"$3"} || fail "memd is still wired, so it was not deleted"
  fi
}

remove_memd() {
  [ -f "$manifest" ] || fail "memd is not installed in $prefix"
  if [ -x "$memctl" ]; then
    unwire memctl "${MEMD_HOME:-$HOME/.local/state/memd}/hosts.json"
    unwire memd "${XDG_CONFIG_HOME:-$HOME/.config}/systemd/user/memd.service" systemd
    "$memctl" stop || echo "install.sh: the daemon was left running" >&2
  fi
  delete < "$manifest"
  echo "Removed memd from $prefix. Your memory and settings are kept."
}

"$action"
