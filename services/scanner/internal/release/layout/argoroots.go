package layout

import (
	"bytes"
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/repopath"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/kustomize"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/destination"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/argocd/follow"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// root is a file, a kustomization or a chart that people may apply by hand to start an Argo CD.
type root struct {
	gitops.Root
	path string
	// key is the file that a build reads if it applies the root: the file itself, kustomization.yaml or Chart.yaml.
	key *origin.File
	// files are the root's files for Argo CD.
	files []*origin.File
	// hubs are the clusters that the root is applied to. Only a root that hubs share has several.
	hubs []string
}

func entriesOf(roots []*root) []gitops.Entry {
	var entries []gitops.Entry
	for _, r := range roots {
		for _, hub := range r.hubs {
			at := problem.At(r.key.Path, 1)
			entries = append(entries, gitops.Entry{Cluster: hub, Paths: []string{r.path}, At: at, Root: &r.Root})
		}
	}
	return entries
}

// documents returns the root's objects for Argo CD, as they are written.
func (r *root) documents() []*yamltree.Node {
	var documents []*yamltree.Node
	for _, file := range r.files {
		documents = append(documents, file.Manifest().Documents...)
	}
	return documents
}

// hasApplications is false for a root that has only Secrets or settings.
func (r *root) hasApplications() bool {
	hasApplication := func(file *origin.File) bool { return follow.MentionsApplication(file.Content) }
	return slices.ContainsFunc(r.files, hasApplication)
}

var mentionsArgoCD = &origin.ContentTest{Accepts: follow.MentionsArgoCD}

// asideFolder matches the paths of files that are kept for reading or for tests, rather than for deploying.
var asideFolder = regexp.MustCompile(`(?i)(^|/)(\.[^/]+|_?(examples?|samples?|docs?|testdata|fixtures|archived?|` +
	`hack|deprecated|disabled|unused|retired|node_modules|vendor))/`)

// appNamedDocs matches a folder that has the name of a deployed website, and that asideFolder would match too.
var appNamedDocs = regexp.MustCompile(`(^|/)(apps|applications)/docs?/`)

func isInAsideFolder(name string) bool {
	return asideFolder.MatchString(name) && asideFolder.MatchString(appNamedDocs.ReplaceAllString(name, "/"))
}

func compareFiles(a, b *origin.File) int { return cmp.Compare(a.Path, b.Path) }

// findArgoFiles returns the files that may be for Argo CD, or nil if none of them has an Application. If the repository
// has nothing else to deploy, it also takes JSON files and the files in folders that are set aside.
func (f *finder) findArgoFiles(hasOtherClusters bool) []*origin.File {
	searches := []func(git.Entry) bool{
		func(entry git.Entry) bool { return entry.IsYAML() && !isInAsideFolder(entry.Path) },
	}
	if !hasOtherClusters {
		isManifest := func(entry git.Entry) bool { return entry.IsYAML() || path.Ext(entry.Path) == ".json" }
		searches = append(searches, isManifest)
	}
	entries := f.view.Passing(mayStartCluster)
	for _, isSearched := range searches {
		var found []*origin.File
		hasApplication := false
		for _, entry := range entries {
			isOwn := entry.Kind == git.Regular && repopath.Member(entry.Path) == "" && entry.Path != policy.FileName
			if !isOwn || !isSearched(entry) || !f.view.MayPass(mentionsArgoCD, entry) {
				continue
			}
			if file := f.view.File(entry); file.Err == nil {
				found = append(found, file)
				hasApplication = hasApplication || follow.MentionsApplication(file.Content)
			}
		}
		if hasApplication {
			slices.SortFunc(found, compareFiles)
			return found
		}
		entries = f.view.Entries // the next search is not only of YAML
	}
	return nil
}

// reached returns the files that a build of a path reads.
func (a *argoFinder) reached(name string) []*origin.File {
	request := kustomize.Request{View: a.plain, Paths: []string{name}, IsForArgoCD: true, BuildsHelmCharts: true}
	return a.builder.ListFiles(request)
}

// findRoots returns whatever has a file for Argo CD and is not included by a kustomization.
func (a *argoFinder) findRoots() []*root {
	roots, isIncluded := a.kustomizationRoots()
	charts := map[string]bool{}
	for _, file := range a.files {
		chart := a.chartAround(file.Path)
		switch {
		case isIncluded[file]:
		case chart != "" && !charts[chart]:
			charts[chart] = true
			roots = append(roots, a.chartRoots(chart)...)
		case chart == "" && isWholeManifest(file):
			roots = append(roots, &root{path: file.Path, key: file, files: []*origin.File{file}})
		}
	}
	roots = append(roots, a.settingsBeside(roots, isIncluded)...)
	slices.SortStableFunc(roots, func(x, y *root) int { return cmp.Compare(x.path, y.path) })
	return roots
}

// settingsBeside returns a root for each file with Argo CD's own settings that lies in the folder of another root.
func (a *argoFinder) settingsBeside(roots []*root, isIncluded map[*origin.File]bool) []*root {
	isSettings := func(document *yamltree.Node) bool {
		id := gitops.IDOf(document)
		return id.Kind == gitops.ConfigMap && (id.Name == "argocd-cm" || id.Name == "argocd-cmd-params-cm")
	}
	var found []*root
	for _, dir := range lists.Set(lists.Map(roots, func(r *root) string { return path.Dir(r.path) })) {
		for _, name := range a.plain.Children(dir) {
			entry := a.plain.Entry(name)
			if !entry.IsYAML() || entry.Kind != git.Regular {
				continue
			}
			file := a.plain.File(entry)
			if !isIncluded[file] && !a.isArgoFile(file) && slices.ContainsFunc(file.Manifest().Documents, isSettings) {
				found = append(found, &root{path: name, key: file})
			}
		}
	}
	return found
}

// isWholeManifest is false for a patch, for values that hold an Application, and for another program's template. It is
// true for a broken file, so that the error is reported.
func isWholeManifest(file *origin.File) bool {
	manifest := file.Manifest()
	if manifest.Problem != nil {
		return !bytes.Contains(file.Content, []byte("{{")) && !bytes.Contains(file.Content, []byte("{%")) ||
			bytes.Contains(file.Content, []byte("generators:"))
	}
	isWhole := func(document *yamltree.Node) bool {
		spec := document.Get("spec")
		hasTarget := spec.Get("destination") != nil || (spec.Get("generators") != nil && spec.Get("template") != nil)
		kind := gitops.KindOf(document)
		return (kind.IsForArgoCD() && hasTarget) || kind == gitops.ImageUpdater || destination.IsClusterSecret(document)
	}
	isSkipped := bytes.Contains(file.Content, []byte(follow.SkipMarker))
	return !isSkipped && slices.ContainsFunc(manifest.Documents, isWhole)
}

// kustomizationRoots returns the outermost kustomizations that reach files for Argo CD, and every file that some
// kustomization reads.
func (a *argoFinder) kustomizationRoots() (roots []*root, isIncluded map[*origin.File]bool) {
	isIncluded = map[*origin.File]bool{}
	isBase := map[*origin.File]bool{}
	for _, entry := range a.plain.Entries {
		isKustomization := slices.Contains(git.KustomizationNames, path.Base(entry.Path))
		if !isKustomization || a.plain.Entry(entry.Path) != entry || a.isSetAside(entry.Path) {
			continue
		}
		r := &root{path: path.Dir(entry.Path), key: a.plain.File(entry)}
		for _, file := range a.reached(r.path) {
			isIncluded[file] = true
			isBase[file] = isBase[file] || file != r.key
			if a.isArgoFile(file) {
				r.files = append(r.files, file)
			}
		}
		isComponent := cmp.Or(r.key.Manifest().Documents...).Text("kind") == "Component"
		if len(r.files) > 0 && !isComponent {
			roots = append(roots, r)
		}
	}
	isOnlyBase := func(r *root) bool { return isBase[r.key] && !a.isDeployedArgoBase(r, roots) }
	return slices.DeleteFunc(slices.Clone(roots), isOnlyBase), isIncluded
}

// isSetAside reports whether a file is in a folder that the search for Argo CD's files has passed over.
func (a *argoFinder) isSetAside(name string) bool {
	return isInAsideFolder(name) && !isInAsideFolder(a.files[0].Path)
}

// isDeployedArgoBase reports whether a base seems to be applied by itself too, as staging is when production is an
// overlay beside it.
func (*argoFinder) isDeployedArgoBase(base *root, all []*root) bool {
	isOverlayBeside := func(other *root) bool {
		isBeside := other != base && path.Dir(other.path) == path.Dir(base.path)
		return isBeside && lists.ContainsAll(other.files, base.files)
	}
	isNamedAsCluster := environmentPath.MatchString(base.path) || path.Base(path.Dir(base.path)) == "clusters"
	return isNamedAsCluster && !sharedName.MatchString(path.Base(base.path)) &&
		slices.ContainsFunc(all, isOverlayBeside)
}

// chartAround returns the folder of the outermost chart that has a file among its templates or values, or "".
func (a *argoFinder) chartAround(name string) string {
	found := ""
	for dir := name; dir != "."; {
		top := path.Base(dir)
		dir = path.Dir(dir)
		isPart := top == "templates" || top == "charts" || top == "files" || strings.HasPrefix(top, "values")
		if isPart && follow.IsChart(a.plain, dir) {
			found = dir
		}
	}
	return found
}

func (a *argoFinder) isChartWithApplications(dir string) bool {
	return slices.ContainsFunc(a.files, func(file *origin.File) bool { return a.chartAround(file.Path) == dir })
}

var (
	// environmentValues captures the name in the path of a values file, below the chart's folder.
	environmentValues = regexp.MustCompile(`^(?:values[-._/]([\w.-]+)|([\w.-]+)[-._]values)\.ya?ml$`)
	// notAnEnvironment matches the names of values files that are for no cluster in particular.
	notAnEnvironment = regexp.MustCompile(`example|sample|secret|schema|lint|global|template|override|^ci$`)
)

// chartRoots returns a root for each of a chart's values files that is named after an environment. If there is none,
// it returns one root for the chart with its default values.
func (a *argoFinder) chartRoots(dir string) []*root {
	plain := root{path: dir, key: a.plain.File(a.plain.Entry(path.Join(dir, "Chart.yaml")))}
	plain.files = slices.DeleteFunc(slices.Clone(a.files), func(file *origin.File) bool {
		return a.chartAround(file.Path) != dir
	})
	if !plain.hasApplications() {
		return []*root{&plain}
	}
	var roots []*root
	for _, name := range slices.Concat(a.plain.Children(dir), a.plain.Children(path.Join(dir, "values"))) {
		if environment := environmentOfValues(dir, name); environment != "" {
			r := plain
			r.ValuesFile = name
			roots = append(roots, &r)
		}
	}
	if len(roots) == 0 {
		return []*root{&plain}
	}
	return roots
}

// environmentOfValues returns the environment that a chart's values file is named after, or "".
func environmentOfValues(chart, name string) string {
	found := environmentValues.FindStringSubmatch(strings.TrimPrefix(name, chart+"/"))
	if found == nil {
		return ""
	}
	environment := found[1] + found[2]
	if notAnEnvironment.MatchString(environment) || sharedName.MatchString(environment) {
		return ""
	}
	return environment
}
