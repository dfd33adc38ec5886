// Package buildinfo says which build of Pawl is running.
package buildinfo

import "runtime/debug"

// Version returns the module version that Go stamped into the binary, or "devel".
func Version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok || info.Main.Version == "" || info.Main.Version == "(devel)" {
		return "devel"
	}
	return info.Main.Version
}

// UserAgent returns the User-Agent header of Pawl's HTTP requests.
func UserAgent() string { return "pawl/" + Version() }
