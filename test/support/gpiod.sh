#!/bin/sh
# Stands in for gpioget, gpioset, gpiomon and gpioinfo. Lines are files beside it.
cd "${0%/*}" || exit 1
tool=${0##*/}
read -r version <version
fail() { echo "$tool: $1" >&2; exit 1; }
[ "$1" = --version ] && exec echo "$tool (libgpiod) v$version.6.3"
echo "$tool $*" >>calls

holds=$((version - 1))
while [ "${1#--}" != "$1" ]; do
  case "$version $tool $1" in
    "1 gpioset --mode=signal") holds=1 ;;
    "1 gpioset --mode=exit" | "2 gpioset --toggle=0") holds=0 ;;
    "1 gpiomon --line-buffered" | ?" gpiomon --format=%e" | "2 gpioget --numeric") ;;
    *" --bias=pull-up" | *" --bias=pull-down" | "1 "*" --bias=disable" | "2 "*" --bias=disabled") ;;
    *) fail "unrecognized option '$1'" ;;
  esac
  shift
done
if [ "$version" = 2 ]; then [ "$1" = -c ] && shift || fail "cannot find line '$1'"; fi
case "$1" in *gpiochip[0-9]*) ;; *) fail "looking up chip $1: No such file or directory" ;; esac
[ "$tool" = gpioinfo ] && exit

# A slow board takes its time to start a program.
[ -f slow ] && sleep 0.2
line=${2%=*}
exec 9>"lock-$line"
# A test that asks whether a line is held takes its lock for a moment. Taking turns keeps that from looking like a holder.
flock turn flock -n 9 || fail "Device or resource busy"
case "$tool" in
  gpioget) cat "level-$line" 2>/dev/null || echo 0 ;;
  gpioset)
    # The holder comes first, so that whoever has seen the level finds the process that set it.
    [ "$holds" = 0 ] || echo $$ >"holder-$line"
    echo "${2#*=}" >"level-$line"
    [ "$holds" = 0 ] && exit
    # The kernel gives the holder of a line a file of this name.
    exec sleep 600 8>gpio-line
    ;;
  gpiomon)
    echo $$ >"holder-$line"
    [ -p "edges-$line" ] || mkfifo "edges-$line"
    exec cat <>"edges-$line" 8>gpio-line
    ;;
esac
