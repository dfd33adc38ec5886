# ko's default base image is enough: it has CA certificates and no shell, and runs as user 65532. Pawl embeds the time
# zone database, and needs git only to work on a local checkout. Set KO_DEFAULTBASEIMAGE to change or pin the image.
defaultPlatforms: [linux/amd64, linux/arm64]
defaultLdflags: [-s, -w]
