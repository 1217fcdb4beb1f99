#!/bin/sh
# Makes a certificate authority, the servers' certificate, the passwords and an empty list of boards.
# Run again, it signs a new certificate and keeps the rest.
set -eu

usage() {
  echo "Usage: $0 FOLDER [HOST...]" >&2
  echo "HOST is each further name or address by which nodes, boards or servers reach the servers." >&2
  exit 2
}
case "${1:--}" in -*) usage ;; esac
folder=$1
shift

hosts=$(cat "$folder/hosts" 2>/dev/null || echo localhost 127.0.0.1 nats-0 nats-1 nats-2 nats-0.nats nats-1.nats nats-2.nats)
for host; do
  case $host in "" | -* | *[!A-Za-z0-9.:-]*) echo "Not a host's name or address: $host" >&2 && usage ;; esac
  case $host in *:*:*) ;; *:*) echo "Leave out the port: $host" >&2 && usage ;; esac
  case " $hosts " in *" $host "*) ;; *) hosts="$hosts $host" ;; esac
done
names=
for host in $hosts; do
  case $host in *:*) kind=IP ;; *[!0-9.]*) kind=DNS ;; *) kind=IP ;; esac
  names="${names:+$names,}$kind:$host"
done

umask 077
mkdir -p "$folder"
chmod 700 "$folder"
cd "$folder"
trap 'rm -f new.*' EXIT

quietly() { said=$("$@" 2>&1) || { echo "$said" >&2 && exit 1; }; }

# Arguments: the subject's name, the days it lasts, its extensions, and how it is signed. Leaves new.key and new.pem.
certify() {
  quietly openssl ecparam -name prime256v1 -genkey -noout -out new.key
  quietly openssl req -new -key new.key -subj "/CN=$1" -out new.csr
  days=$2
  printf '%b\n' "$3" >new.ext
  shift 3
  quietly openssl x509 -req -sha256 -in new.csr -days "$days" -extfile new.ext \
    -set_serial "0x$(openssl rand -hex 16)" -out new.pem "$@"
}

if [ ! -f ca.pem ]; then
  certify "Troupe servers' authority" 3650 'basicConstraints=critical,CA:true\nkeyUsage=critical,keyCertSign' -signkey new.key
  mv new.key ca.key
  mv new.pem ca.pem
fi
certify "Troupe server" 825 "extendedKeyUsage=serverAuth,clientAuth\nsubjectAltName=$names" -CA ca.pem -CAkey ca.key
mv new.key server.key
mv new.pem server.pem
echo "$hosts" >hosts
# Containers are given these files singly, and read them as other users. The folder keeps this machine's users out.
chmod 644 ca.pem server.pem server.key

if [ ! -f nats.env ]; then
  # NATS reads a value that begins with a digit as a number.
  for user in NODE ADMIN SYSTEM; do echo "NATS_${user}_PASSWORD=p$(openssl rand -hex 24)"; done >new.env
  mv new.env nats.env
fi
if [ ! -f logins/boards.conf ]; then
  mkdir -p logins
  cat >new.conf <<'END'
# `troupe fleet enroll` keeps two lines here for each board: one in this list, and the board's account after it.
TROUPE_IMPORTS: [
  { service: { account: SYS, subject: "$SYS.REQ.SERVER.PING.STATSZ" } }
]
END
  chmod 755 logins
  chmod 644 new.conf
  mv new.conf logins/boards.conf
fi
{
  echo TROUPE_USER=node
  sed -n 's/^NATS_NODE_PASSWORD=/TROUPE_PASSWORD=/p' nats.env
} >node.env

echo "The secrets are in $folder. The certificate names: $hosts"
