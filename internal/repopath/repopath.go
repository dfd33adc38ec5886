// Package repopath joins and splits the paths of a fleet that spans several repositories. A file in the fleet's root
// keeps its path. A file in a member has the path repo:NAME/PATH, where NAME is the member's name.
package repopath

import "strings"

const marker = "repo:"

// A name may contain a slash, as in "apps@release/1.0", but must be a single step of the path.
var (
	escaper   = strings.NewReplacer("%", "%25", "/", "%2F")
	unescaper = strings.NewReplacer("%25", "%", "%2F", "/")
)

// Folder returns the folder that holds a member's files. For the root, whose name is "", it returns ".".
func Folder(member string) string {
	if member == "" {
		return "."
	}
	return marker + escaper.Replace(member)
}

// Join returns the fleet's path for a clean path in a member. The member "" is the root.
func Join(member, path string) string {
	switch {
	case member == "":
		return path
	case path == "." || path == "":
		return Folder(member)
	default:
		return Folder(member) + "/" + path
	}
}

// Split returns the member that holds a path of the fleet, and the path in that member. The member "" is the root.
func Split(fleetPath string) (member, path string) {
	rest, isInMember := strings.CutPrefix(fleetPath, marker)
	name, path, hasPath := strings.Cut(rest, "/")
	if !isInMember || name == "" {
		return "", fleetPath
	}
	if !hasPath {
		path = "."
	}
	return unescaper.Replace(name), path
}

// Member returns the member that holds a path of the fleet, or "" for the root.
func Member(fleetPath string) string {
	member, _ := Split(fleetPath)
	return member
}
