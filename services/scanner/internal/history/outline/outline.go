// Package outline summarises, without a build, how one file can affect the versions that clusters get.
//
// An outline splits a file into mentions and structure. A mention is a scalar that may be a chart's version, an
// image's tag or a variable's value. Structure is everything else that a build may depend on, and is kept only as a
// hash. Each part has a [Subject], which says what the part is about:
//
//	kind: HelmRelease        structure
//	metadata: {name: shop}   structure; the file's subjects include "object shop"
//	spec:
//	  chart:
//	    spec:
//	      chart: web         structure; the file's subjects include "chart web"
//	      version: 1.4.2     a mention with the subject "chart web"
//
// Comparing the outlines before and after a commit shows whether the commit only edits versions, needs a build, or
// cannot affect any version.
package outline

import (
	"path"
	"regexp"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
)

// Outline is the outline of one file. The zero value is the outline of a file that is absent or does not parse.
type Outline struct {
	// subjects are what the file is about. They may repeat.
	subjects []Subject
	// chartHash covers the structure that a chart's version may depend on.
	chartHash uint64
	// imageHash covers the structure that an image's tag may depend on, which is all the structure.
	imageHash uint64
	mentions  map[mention]Value
	// lines has the line of each mention among parameters.
	lines map[mention]int
	// hasParameters is true if the file may hold parameters. parameterHash covers what is structure only if it does.
	hasParameters bool
	parameterHash uint64
	// parameterFiles are the files that this file makes templates read.
	parameterFiles []ParameterFiles
	// applicationCharts has the folder of the file's chart, if the file is a template that makes Applications.
	applicationCharts []string
	// structuralUses maps the subject of each variable that the file sets to the subject of its structural use.
	structuralUses map[Subject]Subject
	links          []Link
	// patched are the subjects of the objects that the file has patches for.
	patched []Subject
	// otherTexts are the scalars that may contain a version but are not literal mentions. Derive needs them.
	otherTexts []string
}

// mention identifies a scalar that may be a version.
type mention struct {
	subject Subject
	scope   Scope
	// pathHash is a hash of the path to the scalar. It pairs the same scalar in two versions of a file.
	pathHash uint64
	// isParameter is true if the scalar is a mention only if its file holds parameters.
	isParameter bool
}

// Scope says whether something affects the versions of charts, the tags of images, or both.
type Scope uint8

// The scopes are bit flags.
const (
	Charts Scope = 1 << iota
	Images
	Both = Charts | Images
)

// Overlaps reports whether two scopes have anything in common.
func (s Scope) Overlaps(other Scope) bool { return s&other != 0 }

// Subject is what a part of a file is about, such as "chart web" or "image nginx".
type Subject string

// Anything is the subject of a part that may concern every release.
const Anything Subject = "*"

// Chart returns the subject of the objects that name a chart.
func Chart(name string) Subject {
	// A chart in a registry may be named with or without its folders.
	_, last := path.Split(name)
	if strings.ContainsAny(name, "${") {
		return Anything
	}
	return newSubject("chart", last)
}

// Object returns the subject of the objects and patches that have a name, whatever their kind and namespace.
func Object(name string) Subject { return newSubject("object", name) }

// Image returns the subject of a tag that is written together with its image repository. Only the last part of the
// repository counts, because that part stays the same in a mirror.
func Image(repository string) Subject {
	_, name := path.Split(repository)
	return newSubject("image", name)
}

// newSubject returns Anything for a name that is missing, has a variable in it, or is a pattern.
func newSubject(kind, name string) Subject {
	if name == "" || strings.ContainsAny(name, "$*|{") {
		return Anything
	}
	return Subject(kind + " " + name)
}

// variable returns the subject of a variable that is used as a version. The name is hashed, because it may be a key
// of a Secret and subjects are cached on disk.
func variable(name string) Subject { return Subject("variable " + text.HashID(name)) }

// structuralUse returns the subject of a variable that is used in structure, such as in a name or a path.
func structuralUse(name string) Subject { return Subject("use " + text.HashID(name)) }

// Link says that a chart or an image that is affected by the subject From is also affected by the subject To, within
// Scope. For example, a release links its own subject to that of a ConfigMap in its valuesFrom.
type Link struct {
	From, To Subject
	Scope    Scope
}

// Value is the text of a mention. If a build may alter the text, or if the text may be secret, the value is instead
// the text's version number, if any, followed by "#" and a hash of the text.
type Value string

const hashSeparator = "#"

var (
	digestPattern = regexp.MustCompile(`^(sha\d+:)?[0-9a-f]{64,128}$`)
	dottedNumber  = regexp.MustCompile(`\d+(\.\d+)+`)
)

func hashedValue(scalar string) Value {
	return Value(dottedNumber.FindString(scalar) + hashSeparator + text.HashID(scalar))
}

// IsLiteral reports whether the value is the scalar's own text, and neither empty nor hashed.
func (v Value) IsLiteral() bool { return v != "" && !strings.Contains(string(v), hashSeparator) }

// IsDigest reports whether the value is a digest, with or without its algorithm.
func (v Value) IsDigest() bool { return digestPattern.MatchString(string(v)) }

// Number returns the first dotted number in the value, or "".
func (v Value) Number() string { return dottedNumber.FindString(string(v)) }
