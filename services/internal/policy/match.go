package policy

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// Glob is a pattern in which * stays within a path segment and ** crosses them.
type Glob string

// UnmarshalText checks the pattern.
func (g *Glob) UnmarshalText(pattern []byte) error {
	if !doublestar.ValidatePattern(string(pattern)) {
		return fmt.Errorf("%q is not a valid glob", pattern)
	}
	*g = Glob(pattern)
	return nil
}

// Matches reports whether name fits the pattern.
func (g Glob) Matches(name string) bool { return doublestar.MatchUnvalidated(string(g), name) }

// IsLiteral reports whether the pattern fits only itself.
func (g Glob) IsLiteral() bool { return !strings.ContainsAny(string(g), "*?[{") }

// MatchesPath reports whether file, or a folder that it is in, fits the pattern.
func (g Glob) MatchesPath(file string) bool {
	pattern := Glob(path.Clean(strings.TrimPrefix(string(g), "/")))
	for ; !pattern.Matches(file); file = path.Dir(file) {
		if file == path.Dir(file) {
			return false
		}
	}
	return true
}

// Match selects releases. Every field that is set must fit; a list fits if any item does.
type Match struct {
	Cluster   []Glob
	Namespace []Glob
	Release   []Glob
	Chart     []Glob
	Image     []Glob
	Path      []Glob
	Labels    map[string]Glob
	Update    []Size
}

// Subject is one possible update of a release's chart, or of an image.
type Subject struct {
	Cluster, Namespace, Release, Chart string
	// Image has the names of an image, and is nil for a chart.
	Image []string
	// Files holds the file of the HelmRelease and that of its pin.
	Files  []string
	Labels map[string]string
	Update Size
}

// FitsCluster reports whether the match's cluster names and labels select a cluster.
func (m Match) FitsCluster(name string, labels map[string]string) bool {
	for key, pattern := range m.Labels {
		if value, has := labels[key]; !has || !pattern.Matches(value) {
			return false
		}
	}
	return fitsAny(m.Cluster, name)
}

// Fits reports whether it selects s.
func (m Match) Fits(s Subject) bool {
	if !m.FitsCluster(s.Cluster, s.Labels) {
		return false
	}
	inPath := func(g Glob) bool { return slices.ContainsFunc(s.Files, g.MatchesPath) }
	return (m.Image == nil || slices.ContainsFunc(s.Image, func(name string) bool { return fitsAny(m.Image, name) })) &&
		(m.Chart == nil || s.Chart != "") &&
		fitsAny(m.Namespace, s.Namespace) && fitsAny(m.Chart, s.Chart) &&
		(fitsAny(m.Release, s.Release) || fitsAny(m.Release, s.Namespace+"/"+s.Release)) &&
		(m.Path == nil || slices.ContainsFunc(m.Path, inPath)) &&
		(m.Update == nil || slices.Contains(m.Update, s.Update))
}

func fitsAny(patterns []Glob, name string) bool {
	return patterns == nil || slices.ContainsFunc(patterns, func(g Glob) bool { return g.Matches(name) })
}

// ImageNames returns what a rule may call an image: its repository as written and in full, and each tail of that.
func ImageNames(image *pawlv1.Image) []string {
	names := []string{image.GetRepository()}
	for rest := cmp.Or(strings.TrimPrefix(image.GetSource().GetUrl(), "oci://"), image.GetRepository()); rest != ""; _, rest, _ = strings.Cut(rest, "/") {
		names = append(names, rest)
	}
	return names
}
