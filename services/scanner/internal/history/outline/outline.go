// Package outline says, without a build, what one file could do to the versions that clusters get.
//
// An outline splits a file into mentions, which are the scalars that may be a chart's version, an image's tag or a
// variable's value, and structure, which is all else that a build may depend on. Comparing two outlines tells a
// commit that only edits a version from one that needs a build, and from one that cannot matter.
package outline

import (
	"path"
	"regexp"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
)

// Scope says whether something concerns charts' versions, images' tags, or both.
type Scope uint8

// The scopes.
const (
	Charts Scope = 1 << iota
	Images
	Both = Charts | Images
)

// Subject is what a part of a file is about.
type Subject string

// Anything is the subject of a part that may concern every release.
const Anything Subject = "*"

// Chart is the subject of an object that names a chart.
func Chart(name string) Subject { return named("chart", name) }

// Object is the subject of an object and of the patches for it, whatever their kind and namespace.
func Object(name string) Subject { return named("object", name) }

// Image is the subject of a tag that stands beside its repository. It goes by the repository's last part, which a
// mirror keeps.
func Image(repository string) Subject {
	_, name := path.Split(repository)
	return named("image", name)
}

func named(kind, name string) Subject {
	if name == "" || strings.ContainsAny(name, "$*|") {
		return Anything
	}
	return Subject(kind + " " + name)
}

// variable is the subject of a variable's value where that is used as a version. The name is hashed because
// outlines are cached, and it may be a key of a Secret.
func variable(name string) Subject { return Subject("variable " + text.HashID(name)) }

// structuralUse is the subject of a variable's value where that is used in structure, such as a name or a path.
func structuralUse(name string) Subject { return Subject("use " + text.HashID(name)) }

// Link says that whatever From concerns within Scope, To concerns too.
type Link struct {
	From, To Subject
	Scope    Scope
}

// Value is the text of a mention. Text that a build might not pass on unchanged, or that might be a secret, is
// reduced to its version number, if it has one, and a hash.
type Value string

const hashMark = "#"

var (
	plainText     = regexp.MustCompile(`^\w[\w.+-]*$`)
	digestText    = regexp.MustCompile(`^(sha\d+:)?[0-9a-f]{64,128}$`)
	versionNumber = regexp.MustCompile(`\d+(\.\d+)+`)
	variableUse   = regexp.MustCompile(`\$\{(\w+)[^}]*\}`)
)

func hashed(scalar string) Value {
	return Value(versionNumber.FindString(scalar) + hashMark + text.HashID(scalar))
}

// IsLiteral reports whether the value is the text itself.
func (v Value) IsLiteral() bool { return v != "" && !strings.Contains(string(v), hashMark) }

// IsDigest reports whether the value is a digest.
func (v Value) IsDigest() bool { return digestText.MatchString(string(v)) }

// Number returns the first dotted number in the value, or "".
func (v Value) Number() string { return versionNumber.FindString(string(v)) }

type mention struct {
	subject Subject
	scope   Scope
	// place stands for the path to the scalar, so that two versions of a file can be lined up.
	place uint64
}

// Outline is the outline of one file. The zero value is that of a file that is absent or does not parse.
type Outline struct {
	subjects []Subject
	// chartHash covers the structure that a chart's version may depend on, and imageHash does so for tags.
	chartHash, imageHash uint64
	mentions             map[mention]Value
	// uses has, for the subject of each variable that the file sets, the subject of its structural use.
	uses    map[Subject]Subject
	links   []Link
	patched []Subject
	// otherTexts are the scalars that may hold a version and that no mention spells.
	otherTexts []string
}
