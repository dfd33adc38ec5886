#!/bin/sh
# Runs nats-server, and has it reload when a password or its certificate is rotated.
# The server can take a password only from its configuration, so they are copied into a file that it includes.
set -eu

# Each folder here is a user's Secret, and is named as the variable in nats.conf.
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
