package pin

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/imagepolicy"
	"github.com/pawl-dev/pawl/services/scanner/internal/images"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// markerKey is what Flux's image automation looks for in a line's comment.
const markerKey = `"$imagepolicy"`

var markerValue = regexp.MustCompile(regexp.QuoteMeta(markerKey) + `\s*:\s*"([^":]+):([^":]+)`)

// markerIn returns the $imagepolicy marker in the rest of a line, or "".
func markerIn(restOfLine string) string {
	if start := strings.Index(restOfLine, markerKey); start >= 0 {
		return restOfLine[start:]
	}
	return ""
}

// findMarked returns the ImagePolicy that a marker names, and the objects that define it. It returns nil for "".
//
// Image automation may run in one cluster and edit the files of others. So if the object's own cluster lacks the
// ImagePolicy, the other clusters are searched, and they must agree.
func (f Finder) findMarked(
	marker string, o *gitops.Object, translate func(*gitops.Object) *pawlv1.MarkedPolicy,
) (*pawlv1.MarkedPolicy, []*gitops.Object) {
	if marker == "" {
		return nil, nil
	}
	groups := markerValue.FindStringSubmatch(marker)
	if groups == nil {
		return &pawlv1.MarkedPolicy{Name: "of this line", Obstacle: "is not named as NAMESPACE:NAME"}, nil
	}
	name := groups[1] + "/" + groups[2]
	objects := f.findImagePolicies(gitops.ID{Kind: imagepolicy.Kind, Namespace: groups[1], Name: groups[2]}, o)
	if len(objects) == 0 {
		return &pawlv1.MarkedPolicy{Name: name, Obstacle: "is not among the objects of any cluster"}, nil
	}
	marked := translate(objects[0])
	for _, other := range objects[1:] {
		if !proto.Equal(marked, translate(other)) {
			marked = &pawlv1.MarkedPolicy{Obstacle: "is not in this cluster, and differs between the others"}
			break
		}
	}
	marked.Name = name
	marked.Location = objects[0].At()
	return marked, objects
}

func (f Finder) findImagePolicies(id gitops.ID, user *gitops.Object) []*gitops.Object {
	if own := user.Unit.Cluster.Find(id); own != nil {
		return []*gitops.Object{own}
	}
	var found []*gitops.Object
	for _, cluster := range f.Fleet.SearchAllClusters() {
		if other := cluster.Find(id); other != nil {
			found = append(found, other)
		}
	}
	return found
}

// findUpdaterEntry returns the policy under which Argo CD Image Updater manages an Application's image, or nil. It also
// returns the objects on which the answer depends.
func (f Finder) findUpdaterEntry(app *gitops.Object, u *images.Use) (*pawlv1.MarkedPolicy, []*gitops.Object) {
	tagPath := ""
	if u.Owner.Release != nil {
		tagPath = u.Message.GetPath()
	}
	marked, definedBy := f.updaters.Find(app, u.Repository, tagPath)
	return marked, []*gitops.Object{app, cmp.Or(definedBy, app)}
}

// whyMarkerIsObeyed says why Pawl leaves a line with a $imagepolicy marker alone. It returns "" if the subject's line
// has no marker, or if Pawl takes the line over.
func whyMarkerIsObeyed(subject policy.Subject, bySize []policy.Settings) string {
	switch {
	case subject.Marked == nil:
		return ""
	case !takesOver(bySize) && subject.Marked.GetTitle() != "":
		return fmt.Sprintf("%s (%s) updates this image; a rule with takeOver: true hands it to Pawl",
			subject.Marked.GetTitle(), problem.Where(subject.Marked.GetLocation()))
	case !takesOver(bySize):
		return managedByImageAutomation
	}
	return policy.WhyMarkedIsUnusable(subject, bySize)
}

// markerOf returns the marker on the line of a version, or else on the line of its digest.
func markerOf(version, digest Place) string { return cmp.Or(version.marker, digest.marker) }
