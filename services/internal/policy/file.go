package policy

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/kubeversion"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/strictyaml"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// FileName is where a repository keeps its policy.
const FileName = "pawl.yaml"

// File is a checked pawl.yaml. The zero value stands for none.
type File struct {
	Clusters []Cluster
	Sources  []Source

	// Waves are in order.
	Waves []*Wave

	rules   []rule
	windows map[string]*schedule.Window
	freezes []*Freeze
	guards  []*Guard
}

// Cluster describes the clusters that Name matches, or with Paths adds one.
type Cluster struct {
	Name        Glob              `yaml:"name"`
	Paths       []string          `yaml:"paths"`
	Labels      map[string]string `yaml:"labels"`
	Ignore      bool              `yaml:"ignore"`
	Timezone    Zone              `yaml:"timezone"`
	KubeVersion string            `yaml:"kubeVersion"`
	Assume      []string          `yaml:"assume"`
	// KubeConfig is the Secret or ConfigMap by which a hub reaches it, as [[HUB/]NAMESPACE/]NAME.
	KubeConfig string `yaml:"kubeConfig"`
	// Optional is true if the entry may describe no cluster.
	Optional bool `yaml:"optional"`

	Line int
}

// Source is a Flux source that is built from a folder of this repository.
type Source struct {
	Kind      string `yaml:"kind"`
	Name      string `yaml:"name"`
	Namespace string `yaml:"namespace"`
	Path      string `yaml:"path"`
}

var sourceKinds = []string{"GitRepository", "OCIRepository", "Bucket", "ExternalArtifact"}

type rule struct {
	match    Match
	settings Settings
	enforce  bool
}

type fileSyntax struct {
	Version  strictyaml.At[int]                     `yaml:"version"`
	Clusters []strictyaml.At[Cluster]               `yaml:"clusters"`
	Sources  []strictyaml.At[Source]                `yaml:"sources"`
	Windows  map[string]strictyaml.At[windowSyntax] `yaml:"windows"`
	Freezes  []strictyaml.At[freezeSyntax]          `yaml:"freezes"`
	Waves    []strictyaml.At[waveSyntax]            `yaml:"waves"`
	Rules    []strictyaml.At[ruleSyntax]            `yaml:"rules"`
}

type ruleSyntax struct {
	Match        matchSyntax           `yaml:"match"`
	Optional     bool                  `yaml:"optional"`
	Enforce      bool                  `yaml:"enforce"`
	Chart        strictyaml.At[string] `yaml:"chart" join:" || "`
	Skip         strictyaml.At[string] `yaml:"skip" join:" || "`
	Hold         strictyaml.At[string] `yaml:"hold"`
	Accept       strictyaml.At[string] `yaml:"accept"`
	Window       strictyaml.At[string] `yaml:"window"`
	MinAge       strictyaml.At[string] `yaml:"minAge"`
	Group        strictyaml.At[string] `yaml:"group"`
	Preflight    strictyaml.At[string] `yaml:"preflight"`
	Delivery     strictyaml.At[string] `yaml:"delivery"`
	Waves        strictyaml.At[bool]   `yaml:"waves"`
	Images       strictyaml.At[string] `yaml:"images"`
	ImageOrder   strictyaml.At[string] `yaml:"imageOrder"`
	AutoMerge    strictyaml.At[bool]   `yaml:"autoMerge"`
	AutoRollback strictyaml.At[bool]   `yaml:"autoRollback"`
	TakeOver     strictyaml.At[bool]   `yaml:"takeOver"`
}

// ParseFile reads a pawl.yaml. The file is nil if any problem is an error.
func ParseFile(content []byte) (*File, []*pawlv1.Problem) {
	var syntax fileSyntax
	reader := fileReader{faults: strictyaml.Decode(content, &syntax)}
	file := reader.read(syntax)
	if len(reader.faults) == 0 {
		return file, reader.warnings
	}
	var problems []*pawlv1.Problem
	for _, fault := range reader.faults {
		problems = append(problems, problem.Loss(problem.At(FileName, fault.Line), fault.Message))
	}
	return nil, problem.Sorted(problems)
}

type fileReader struct {
	faults   []*yamldoc.Error
	warnings []*pawlv1.Problem
	guards   []*Guard
}

func (r *fileReader) fail(line int, message string) {
	r.faults = append(r.faults, &yamldoc.Error{Line: line, Message: message})
}

func (r *fileReader) read(syntax fileSyntax) *File {
	if syntax.Version.Line > 0 && syntax.Version.Value != 1 {
		r.fail(syntax.Version.Line, "this version of Pawl reads only version: 1")
	}
	file := &File{windows: r.readWindows(syntax.Windows), freezes: lists.Map(syntax.Freezes, r.readFreeze), Waves: r.readWaves(syntax.Waves)}
	for _, cluster := range syntax.Clusters {
		file.Clusters = append(file.Clusters, r.readCluster(cluster.Value, cluster.Line))
	}
	for _, source := range syntax.Sources {
		file.Sources = append(file.Sources, r.readSource(source.Value, source.Line))
	}
	for _, written := range syntax.Rules {
		read := r.readRule(written.Value, written.Line)
		if _, err := file.Window(read.settings[KeyWindow]); err != nil {
			r.fail(written.Value.Window.Line, "window: "+err.Error())
		}
		file.rules = append(file.rules, read)
	}
	file.guards = r.guards
	return file
}

func (r *fileReader) readCluster(cluster Cluster, line int) Cluster {
	if cluster.Name == "" {
		r.fail(line, "a cluster needs a name")
	}
	if (len(cluster.Paths) > 0 || cluster.KubeConfig != "") && !cluster.Name.IsLiteral() {
		r.fail(line, fmt.Sprintf("cluster %q has paths or a kubeConfig, so its name cannot be a glob", cluster.Name))
	}
	if _, err := kubeversion.ParseVersion(cmp.Or(cluster.KubeVersion, kubeversion.DefaultVersion)); err != nil {
		r.fail(line, "kubeVersion: "+err.Error())
	}
	inside := func(written string) string { return r.inside(written, line) }
	cluster.Line, cluster.Paths, cluster.Assume = line, lists.Map(cluster.Paths, inside), lists.Map(cluster.Assume, inside)
	return cluster
}

func (r *fileReader) readSource(source Source, line int) Source {
	if !slices.Contains(sourceKinds, source.Kind) {
		r.fail(line, fmt.Sprintf("%q is not a kind of source; %s", source.Kind, text.Suggest(source.Kind, sourceKinds)))
	}
	if source.Name == "" {
		r.fail(line, "a source needs a name")
	}
	source.Path = r.inside(source.Path, line)
	return source
}

func (r *fileReader) inside(written string, line int) string {
	cleaned := path.Clean(written)
	if !fs.ValidPath(cleaned) {
		r.fail(line, fmt.Sprintf("path %q is outside the repository", written))
	}
	return cleaned
}

// Describing returns the entries whose name fits a cluster, in order.
func (f *File) Describing(cluster string) []Cluster {
	return slices.DeleteFunc(slices.Clone(f.Clusters), func(c Cluster) bool { return !c.Name.Matches(cluster) })
}

// Ignores reports whether a cluster is to be left out.
func (f *File) Ignores(cluster string) bool {
	return slices.ContainsFunc(f.Describing(cluster), func(c Cluster) bool { return c.Ignore })
}

func (r *fileReader) readRule(written ruleSyntax, line int) rule {
	guard := r.readGuard("rule", line, written.Match, written.Optional)
	settings := Settings{}
	set := settings.Set
	if guard.Match.Image != nil {
		set = settings.setForImage
	}
	for key, value := range map[Key]strictyaml.At[string]{
		KeyChart: written.Chart, KeySkip: written.Skip, KeyHold: written.Hold, KeyAccept: written.Accept,
		KeyWindow: written.Window, KeyMinAge: written.MinAge, KeyGroup: written.Group,
		KeyPreflight: written.Preflight, KeyDelivery: written.Delivery, KeyImages: written.Images, KeyImageOrder: written.ImageOrder,
		KeyTakeOver:     {Value: strconv.FormatBool(written.TakeOver.Value), Line: written.TakeOver.Line},
		KeyAutoRollback: {Value: strconv.FormatBool(written.AutoRollback.Value), Line: written.AutoRollback.Line},
		KeyAutoMerge:    {Value: strconv.FormatBool(written.AutoMerge.Value), Line: written.AutoMerge.Line},
		KeyWaves:        {Value: strconv.FormatBool(written.Waves.Value), Line: written.Waves.Line},
	} {
		if value.Line == 0 {
			continue
		}
		if err := set(key, value.Value, problem.At(FileName, value.Line)); err != nil {
			r.fail(value.Line, fmt.Sprintf("%s: %v", key, err))
		}
	}
	if line := written.Chart.Line; line > 0 && guard.Match.Image != nil {
		r.warnings = append(r.warnings, problem.Warning(problem.At(FileName, line), "chart has no effect in a rule that matches images; did you mean images?"))
	}
	guard.rule = &rule{match: guard.Match, settings: settings, enforce: written.Enforce}
	return *guard.rule
}
