#!/bin/sh
# Runs nats-server, and makes it reload when a password or its certificate is rotated.
# The server reads passwords only from its configuration, so this script copies them into an included file.
set -eu

# Prints one variable for each mounted user Secret. The Secret's folder is named after the variable that nats.conf uses.
passwords() {
	for folder in /etc/nats/users/*; do
		password=$(tr -d '\r\n' <"$folder/password" | sed 's/[\\"]/\\&/g')
		if [ -z "$password" ]; then
			echo "$folder has no password" >&2
			return 1
		fi
		printf '%s: "%s"\n' "${folder##*/}" "$password"
	done
}

write() { passwords >/etc/nats/run/next && mv /etc/nats/run/next /etc/nats/run/passwords.conf; }
fingerprint() { cat /etc/nats/users/*/password /etc/nats/tls/* | cksum; }

loaded=$(fingerprint)
write
while sleep 2 && kill -0 $$; do
	found=$(fingerprint)
	if [ "$found" != "$loaded" ] && write; then
		loaded=$found
		kill -HUP $$
	fi
done &
exec nats-server --config /etc/nats/config/nats.conf
