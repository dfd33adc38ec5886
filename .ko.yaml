# ko's own base image serves: it has CA certificates and no shell, and runs as user 65532. Time zones
# are built in, and git is needed only for a checkout. KO_DEFAULTBASEIMAGE names another, or pins it.
defaultPlatforms: [linux/amd64, linux/arm64]
defaultLdflags: [-s, -w]
