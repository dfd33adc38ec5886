package policy

import (
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/repopath"
	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/strictyaml"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// FileName is the name of the policy file at the root of a repository.
const FileName = "pawl.yaml"

// File is a validated pawl.yaml. The zero value stands for a repository that has no such file.
type File struct {
	Clusters []Cluster
	Sources  []Source
	// Waves holds the waves from first to last.
	Waves []*Wave

	rules   []*rule
	windows map[string]*schedule.Window
	freezes []*Freeze
	guards  []*Guard
	// member is the name of the fleet's member that has the file, or "" for the root.
	member string
	// members has the file of each member that has been added, by name. An invalid file is nil.
	members map[string]*File
}

// Source declares that a source is built from a directory of this repository, or that it may name another.
type Source struct {
	Kind      string `yaml:"kind"`
	Name      string `yaml:"name"`
	Namespace string `yaml:"namespace"`
	Path      string `yaml:"path"`
	// RepoURL stands for every Argo CD source with that URL. It replaces Kind, Name and Namespace.
	RepoURL string `yaml:"repoURL"`
	// Repository is the name of a listed repository that the source may name, even if a member defines the source.
	Repository string `yaml:"repository"`
}

var sourceKinds = []string{"GitRepository", "OCIRepository", "Bucket", "ExternalArtifact"}

// fileSyntax is pawl.yaml as it is written. internal/schema has the matching JSON Schema.
type fileSyntax struct {
	Version  strictyaml.At[int]                     `yaml:"version"`
	Clusters []strictyaml.At[Cluster]               `yaml:"clusters"`
	Sources  []strictyaml.At[Source]                `yaml:"sources"`
	Windows  map[string]strictyaml.At[windowSyntax] `yaml:"windows"`
	Freezes  []strictyaml.At[freezeSyntax]          `yaml:"freezes"`
	Waves    []strictyaml.At[waveSyntax]            `yaml:"waves"`
	Rules    []strictyaml.At[ruleSyntax]            `yaml:"rules"`
}

// ParseFile parses and validates a pawl.yaml. If the file has errors, it returns nil and those errors. Otherwise it
// returns the file and any warnings.
func ParseFile(content []byte) (*File, []*pawlv1.Problem) {
	var syntax fileSyntax
	reader := fileReader{errs: strictyaml.Decode(content, &syntax)}
	return reader.parse(syntax)
}

func (r *fileReader) parse(syntax fileSyntax) (*File, []*pawlv1.Problem) {
	file := r.read(syntax)
	if len(r.errs) == 0 {
		return file, r.warnings
	}
	var problems []*pawlv1.Problem
	for _, err := range r.errs {
		problems = append(problems, problem.ErrorHidingPins(r.at(err.Line), err.Message))
	}
	return nil, problem.Sorted(problems)
}

// fileReader converts a fileSyntax to a File. It goes on after an error, so that all errors are reported at once.
type fileReader struct {
	errs     []*yamldoc.Error
	warnings []*pawlv1.Problem
	guards   []*Guard
	// root and member are set while a member's file is read.
	root   *File
	member string
}

func (r *fileReader) at(line int) *pawlv1.Location {
	return problem.At(repopath.Join(r.member, FileName), line)
}

func (r *fileReader) fail(line int, message string) {
	r.errs = append(r.errs, &yamldoc.Error{Line: line, Message: message})
}

func (r *fileReader) warn(line int, message string) {
	r.warnings = append(r.warnings, problem.Warning(r.at(line), message))
}

func (r *fileReader) read(syntax fileSyntax) *File {
	if syntax.Version.Line > 0 && syntax.Version.Value != 1 {
		r.fail(syntax.Version.Line, "this version of Pawl reads only version: 1")
	}
	file := &File{
		windows: r.readWindows(syntax.Windows),
		freezes: lists.Map(syntax.Freezes, r.readFreeze),
		Waves:   r.readWaves(syntax.Waves),
		member:  r.member,
	}
	if r.root != nil {
		file.inheritWindows(r.root)
	}
	for _, entry := range syntax.Clusters {
		file.Clusters = append(file.Clusters, r.readCluster(entry.Value, entry.Line))
	}
	for _, entry := range syntax.Sources {
		file.Sources = append(file.Sources, r.readSource(entry.Value, entry.Line))
	}
	for _, entry := range syntax.Rules {
		rule := r.readRule(entry.Value, entry.Line)
		if _, err := file.Window(rule.settings[KeyWindow]); err != nil {
			r.fail(entry.Value.Window.Line, "window: "+err.Error())
		}
		file.rules = append(file.rules, rule)
	}
	file.guards = r.guards
	return file
}

func (r *fileReader) readSource(source Source, line int) Source {
	hasURL := source.RepoURL != ""
	if hasURL && source.Kind+source.Name+source.Namespace != "" {
		r.fail(line, "a source has either a repoURL, for Argo CD, or a kind and a name, for Flux")
	}
	if !hasURL && !slices.Contains(sourceKinds, source.Kind) {
		r.fail(line, fmt.Sprintf("%q is not a kind of source; %s", source.Kind, text.Suggest(source.Kind, sourceKinds)))
	}
	if !hasURL && source.Name == "" {
		r.fail(line, "a source needs a name")
	}
	if source.Repository != "" && source.Path != "" {
		r.fail(line, "a source has either a path in this repository or another repository, not both")
	}
	source.Path = r.readPath(source.Path, line)
	return source
}

// readPath cleans a path, and reports an error if the path leaves the repository.
func (r *fileReader) readPath(written string, line int) string {
	cleaned := path.Clean(written)
	if !fs.ValidPath(cleaned) {
		r.fail(line, fmt.Sprintf("path %q is outside the repository", written))
	}
	return cleaned
}

func (r *fileReader) readPaths(written []string, line int) []string {
	return lists.Map(written, func(name string) string { return r.readPath(name, line) })
}
