// Package origin reads a repository's files so that every scalar built from them can be traced back to its bytes.
//
// Between a file and the object that a cluster gets there may be patches, generators, replacements and variables.
// Pawl does not model any of them. It runs each build twice, and lets the build itself show where values went.
//
// Each scalar in a file is a [Site], and each site has a marker: a short unique text, written here as <1> or <2>. The
// traced copy of a file has the marker after every scalar:
//
//	                real             traced
//	release.yaml    version: 1.0.0   version: 1.0.0<1>
//	patch.yaml      version: 1.4.2   version: 1.4.2<2>
//	output          version: 1.4.2   version: 1.4.2<2>
//
// The real build gives the values. The traced build shows that the version came from site 2, in patch.yaml. The two
// outputs are then combined into one [yamltree.Node], whose leaves have the real text in Value and the traced text in
// Marked. [Cache.Origin] leads from a leaf to its site, and [Site.Span] from the site to the bytes to edit.
//
// A leaf can have several markers. If "version: ${V}<3>" is substituted with "V=1.4.2<4>", the traced text is
// "1.4.2<4><3>": the value came from site 4, and is used at site 3.
//
// A marker must not change what the build does. So the fields that kustomize selects by get no marker, or have their
// marker in a separate key beside them.
//
// The files come from three types: a [Cache] keeps parsed files across commits, a [Snapshot] is the repository at one
// commit, and a [View] is the part of a snapshot that a Flux source exposes.
package origin
