// Package imageupdater finds the images that Argo CD Image Updater manages, and translates its settings into Pawl's.
// The settings are in an Application's annotations, or in an ImageUpdater that selects the Application.
package imageupdater

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

const (
	annotationPrefix = "argocd-image-updater.argoproj.io/"
	// defaultTagPath is the parameter that Image Updater sets if an entry names none.
	defaultTagPath = "image.tag"
)

// entry is one image that Image Updater is told to update.
type entry struct {
	alias, repository, constraint string
	strategy, allowTags           string
	ignoreTags                    []string
	// tagPath is the Helm parameter that gets the tag or the whole reference. It may be "".
	tagPath string
	// replaces is the image of a kustomization whose place the image takes. It may be "".
	replaces string
	owner    *gitops.Object
	at       *pawlv1.Location
}

// Index remembers the entries of each Application. The zero value is ready to use.
type Index struct {
	entries  map[*gitops.Object][]entry
	updaters map[*gitops.Cluster][]*gitops.Object
}

// Find returns the policy under which Image Updater manages an image of an Application, and the object that says so.
// It returns nil if Image Updater does not manage the image. repository is "" if it is not known, and tagPath is ""
// unless the image is in a chart's values.
func (x *Index) Find(app *gitops.Object, repository, tagPath string) (*pawlv1.MarkedPolicy, *gitops.Object) {
	entries := x.entriesOf(app)
	hasRepository := func(e entry) bool {
		return isSameImage(e.repository, repository) || isSameImage(e.replaces, repository)
	}
	hasPath := func(e entry) bool { return tagPath != "" && e.tagPath == tagPath }
	hasDefaultPath := func(e entry) bool { return repository == "" && e.tagPath == "" && tagPath == defaultTagPath }
	for _, matches := range []func(entry) bool{hasPath, hasRepository, hasDefaultPath} {
		if i := slices.IndexFunc(entries, matches); i >= 0 {
			found := entries[i]
			marked := found.policy()
			marked.Name = cmp.Or(found.alias, found.repository)
			marked.Title = fmt.Sprintf("Argo CD Image Updater's entry %s", marked.GetName())
			marked.Location = found.at
			return marked, found.owner
		}
	}
	return nil, nil
}

func isSameImage(a, b string) bool {
	first, err := source.ForImage(a)
	if err != nil {
		return false
	}
	second, err := source.ForImage(b)
	return err == nil && first.GetId() == second.GetId()
}

// entriesOf returns an Application's entries. Its annotations count even if no ImageUpdater has useAnnotations,
// because Image Updater before 1.0 needs no such object.
func (x *Index) entriesOf(app *gitops.Object) []entry {
	if entries, isKnown := x.entries[app]; isKnown {
		return entries
	}
	if x.entries == nil {
		x.entries = map[*gitops.Object][]entry{}
		x.updaters = map[*gitops.Cluster][]*gitops.Object{}
	}
	hub := app.Unit.Cluster
	if _, isKnown := x.updaters[hub]; !isKnown {
		x.updaters[hub] = hub.OfKind(gitops.ImageUpdater, "")
	}
	var entries []entry
	for _, updater := range x.updaters[hub] {
		entries = append(entries, updaterEntries(updater, app)...)
	}
	x.entries[app] = append(entries, annotatedEntries(app)...)
	return x.entries[app]
}

// newEntry reads IMAGE[:CONSTRAINT].
func newEntry(alias, image string) entry {
	image, _, _ = strings.Cut(strings.TrimSpace(image), "@")
	e := entry{alias: strings.TrimSpace(alias), repository: image}
	if colon := strings.LastIndex(image, ":"); colon > strings.LastIndex(image, "/") {
		e.repository = image[:colon]
		e.constraint = strings.TrimSpace(image[colon+1:])
	}
	return e
}

func annotatedEntries(app *gitops.Object) []entry {
	annotations := app.Get("metadata", "annotations")
	list := annotations.Get(annotationPrefix + "image-list")
	var entries []entry
	for _, item := range splitList(list.Text()) {
		alias, image, hasAlias := strings.Cut(item, "=")
		// An "=" after the colon belongs to a range.
		if !hasAlias || strings.Contains(alias, ":") {
			alias = ""
			image = item
		}
		e := newEntry(alias, image)
		own := func(key string) string {
			return strings.TrimSpace(annotations.Text(annotationPrefix + e.alias + "." + key))
		}
		ownOrCommon := func(key string) string {
			return cmp.Or(own(key), strings.TrimSpace(annotations.Text(annotationPrefix+key)))
		}
		e.strategy = ownOrCommon("update-strategy")
		e.allowTags = ownOrCommon("allow-tags")
		e.ignoreTags = splitList(ownOrCommon("ignore-tags"))
		e.tagPath = cmp.Or(own("helm.image-spec"), own("helm.image-tag"))
		e.replaces = own("kustomize.image-name")
		e.owner = app
		e.at = app.At(list)
		entries = append(entries, e)
	}
	return entries
}

func splitList(written string) []string {
	items := lists.Map(strings.Split(written, ","), strings.TrimSpace)
	return slices.DeleteFunc(items, func(item string) bool { return item == "" })
}

// updaterEntries returns the entries of the most specific of an ImageUpdater's references that selects an Application.
func updaterEntries(updater, app *gitops.Object) []entry {
	if updater.ID.Namespace != "" && app.ID.Namespace != "" &&
		cmp.Or(updater.Spec().Text("namespace"), updater.ID.Namespace) != app.ID.Namespace {
		return nil
	}
	var chosen *yamltree.Node
	for _, ref := range updater.Spec().List("applicationRefs") {
		if selects(ref, app) && (chosen == nil || specificity(ref) > specificity(chosen)) {
			chosen = ref
		}
	}
	if chosen.IsTrue("useAnnotations") {
		return nil
	}
	var entries []entry
	for _, image := range chosen.List("images") {
		setting := func(key string) *yamltree.Node {
			const field = "commonUpdateSettings"
			return cmp.Or(image.Get(field, key), chosen.Get(field, key), updater.Spec(field, key))
		}
		e := newEntry(image.Text("alias"), image.Text("imageName"))
		e.strategy = setting("updateStrategy").Text()
		e.allowTags = setting("allowTags").Text()
		e.ignoreTags = lists.Map(setting("ignoreTags").List(), func(n *yamltree.Node) string { return n.Text() })
		targets := image.Get("manifestTargets")
		e.tagPath = cmp.Or(targets.Text("helm", "spec"), targets.Text("helm", "tag"))
		e.replaces = targets.Text("kustomize", "name")
		e.owner = updater
		e.at = updater.At(image.Get("imageName"))
		entries = append(entries, e)
	}
	return entries
}

func selects(ref *yamltree.Node, app *gitops.Object) bool {
	if matches, _ := path.Match(ref.Text("namePattern"), app.ID.Name); !matches {
		return false
	}
	written := ref.Get("labelSelectors")
	if written == nil {
		return true
	}
	var decoded metav1.LabelSelector
	if json.Unmarshal(written.JSON(), &decoded) != nil {
		return false
	}
	selector, err := metav1.LabelSelectorAsSelector(&decoded)
	appLabels := labels.Set{}
	for _, key := range app.Get("metadata", "labels").Keys() {
		appLabels[key] = app.Text("metadata", "labels", key)
	}
	return err == nil && selector.Matches(appLabels)
}

var wildcard = regexp.MustCompile(`\[[^\]]*\]|[*?]`)

// specificity ranks references as Image Updater does: an exact name first, then one with a selector, and then by the
// selector's conditions and the pattern's length.
func specificity(ref *yamltree.Node) int {
	const exactName, anySelector, eachCondition = 1_000_000, 10_000, 100
	pattern := ref.Text("namePattern")
	score := len(wildcard.ReplaceAllString(pattern, ""))
	if score == len(pattern) {
		score += exactName
	}
	if selector := ref.Get("labelSelectors"); selector != nil {
		conditions := len(selector.Get("matchLabels").Keys()) + len(selector.List("matchExpressions"))
		score += anySelector + eachCondition*conditions
	}
	return score
}
