package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/strictyaml"
)

// Match selects updates. Every field that is set must match, and a list matches if any of its items does.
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

// Subject is what a Match is tested against: one possible update of a release's chart, or of an image.
type Subject struct {
	Cluster, Namespace, Release, Chart string
	// ParentChart is the umbrella chart that the subject is a part of, if any. A match of it selects the subject too.
	ParentChart string
	// Image holds the result of ImageNames for an image, and is nil for a chart.
	Image []string
	// Files holds the file of the HelmRelease and the file of its pin.
	Files []string
	// Labels holds the labels of the cluster.
	Labels map[string]string
	Update Size
	// Marked is the ImagePolicy that the line of the pin names, or nil. No match depends on it.
	Marked *pawlv1.MarkedPolicy
}

// Matches reports whether the match selects the subject.
func (m Match) Matches(s Subject) bool {
	return m.MatchesCluster(s.Cluster, s.Labels) &&
		m.matchesImage(s.Image) &&
		(m.matchesChart(s.Chart) || m.matchesChart(s.ParentChart)) &&
		m.matchesRelease(s.Namespace, s.Release) &&
		m.matchesFiles(s.Files) &&
		m.matchesUpdate(s.Update)
}

// MatchesCluster reports whether the match's cluster names and labels select a cluster.
func (m Match) MatchesCluster(name string, labels map[string]string) bool {
	for key, pattern := range m.Labels {
		if value, ok := labels[key]; !ok || !pattern.Matches(value) {
			return false
		}
	}
	return selects(m.Cluster, name)
}

func (m Match) matchesImage(names []string) bool {
	return m.Image == nil || slices.ContainsFunc(names, func(name string) bool { return selects(m.Image, name) })
}

// matchesChart never lets a pattern, not even *, match a subject that has no chart.
func (m Match) matchesChart(chart string) bool {
	if m.Chart == nil {
		return true
	}
	return chart != "" && selects(m.Chart, chart)
}

func (m Match) matchesRelease(namespace, name string) bool {
	if !selects(m.Namespace, namespace) {
		return false
	}
	isSelected := func(name string) bool { return selects(m.Release, name) || selects(m.Release, namespace+"/"+name) }
	return HasReleaseName(name, isSelected)
}

// HasReleaseName reports whether any name that a release goes by passes a test. A release named OBJECT:PART is one of
// several that an object has, and goes by the object's name too.
func HasReleaseName(name string, passes func(name string) bool) bool {
	for !passes(name) {
		end := strings.LastIndex(name, ":")
		if end < 0 {
			return false
		}
		name = name[:end]
	}
	return true
}

func (m Match) matchesFiles(files []string) bool {
	for _, pattern := range m.Path {
		if slices.ContainsFunc(files, pattern.MatchesPath) {
			return true
		}
	}
	return m.Path == nil
}

func (m Match) matchesUpdate(size Size) bool {
	return m.Update == nil || slices.Contains(m.Update, size)
}

// ImageNames returns the names by which a rule may refer to an image: its repository as written, its repository in
// full, and each suffix of the full repository that starts after a slash.
func ImageNames(image *pawlv1.Image) []string {
	names := []string{image.GetRepository()}
	suffix := cmp.Or(strings.TrimPrefix(image.GetSource().GetUrl(), "oci://"), image.GetRepository())
	for suffix != "" {
		names = append(names, suffix)
		_, suffix, _ = strings.Cut(suffix, "/")
	}
	return names
}

// matchSyntax is a Match as it is written in pawl.yaml.
type matchSyntax struct {
	Cluster   strictyaml.At[[]Glob]          `yaml:"cluster"`
	Namespace strictyaml.At[[]Glob]          `yaml:"namespace"`
	Release   strictyaml.At[[]Glob]          `yaml:"release"`
	Chart     strictyaml.At[[]Glob]          `yaml:"chart"`
	Image     strictyaml.At[[]Glob]          `yaml:"image"`
	Path      strictyaml.At[[]Glob]          `yaml:"path"`
	Labels    strictyaml.At[map[string]Glob] `yaml:"labels"`
	Update    []Size                         `yaml:"update"`
}

// lines returns the line of each key, or 0 for a key that is not written.
func (s matchSyntax) lines() map[string]int {
	return map[string]int{
		"cluster":   s.Cluster.Line,
		"namespace": s.Namespace.Line,
		"release":   s.Release.Line,
		"chart":     s.Chart.Line,
		"image":     s.Image.Line,
		"path":      s.Path.Line,
		"labels":    s.Labels.Line,
	}
}

func (r *fileReader) readMatch(written matchSyntax) Match {
	return Match{
		Cluster:   r.readNames("cluster", written.Cluster),
		Namespace: r.readNames("namespace", written.Namespace),
		Release:   r.readNames("release", written.Release),
		Chart:     r.readNames("chart", written.Chart),
		Image:     r.readNames("image", written.Image),
		Path:      written.Path.Value,
		Labels:    written.Labels.Value,
		Update:    written.Update,
	}
}

// readNames returns the patterns under one key of a match, and reports any pattern that was meant as a list.
func (r *fileReader) readNames(key string, patterns strictyaml.At[[]Glob]) []Glob {
	for _, pattern := range patterns.Value {
		if names := pattern.splitNames(); len(names) > 1 {
			r.fail(patterns.Line, fmt.Sprintf("%s: %q is read as one name; for several, write %s: [%s]",
				key, pattern, key, strings.Join(names, ", ")))
		}
	}
	return patterns.Value
}
