// Package buildinfo says which build of Pawl is running.
package buildinfo

import "runtime/debug"

// Version is the module version that Go stamped into the binary, or "devel".
func Version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok || info.Main.Version == "" || info.Main.Version == "(devel)" {
		return "devel"
	}
	return info.Main.Version
}

// UserAgent is how Pawl introduces itself to servers.
func UserAgent() string { return "pawl/" + Version() }
