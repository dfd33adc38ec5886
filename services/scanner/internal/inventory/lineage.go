package inventory

import (
	"cmp"
	"context"
	"path"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
)

// Deployments returns what each cluster gets from an old tree, given today's rules. It confirms no pins and
// reads no charts.
func (r *Reader) Deployments(ctx context.Context, tree git.Tree, rules *policy.File) (*pawlv1.Deployments, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	s, err := r.open(ctx, tree, rules)
	if err != nil {
		return nil, err
	}
	found := &pawlv1.Deployments{}
	owners := s.workloads()
	for i, t := range s.trails {
		owners = append(owners, t.owner(i))
		if t.version == nil {
			continue
		}
		version, digest := s.placesOf(t)
		d := releaseDeployment(t.release)
		d.Pinned = &pawlv1.Pinned{Version: version.text, Digest: digest.text}
		d.VersionFile = version.spelledIn()
		d.DigestFile = digest.spelledIn()
		found.Deployments = append(found.Deployments, d)
	}
	for _, w := range owners {
		found.Deployments = append(found.Deployments, w.imageDeployments()...)
		found.Clusters = append(found.Clusters, w.cluster())
	}
	found.Clusters = lists.Set(found.GetClusters())
	r.sweep()
	return found, s.repository.Snapshot.Err()
}

// spelledIn returns the file in which one scalar, or one part of an image's reference, is exactly the text.
func (p place) spelledIn() string {
	if p.span == nil || p.unsafe != "" || p.span.GetValue() != p.text {
		return ""
	}
	return p.at.GetFile()
}

func (w *owner) imageDeployments() []*pawlv1.Deployment {
	tree := w.images()
	if tree == nil {
		return nil
	}
	holder := w.object.Text("kind")
	if w.trail != nil {
		holder = w.trail.release.GetChart()
	}
	var found []*pawlv1.Deployment
	for _, u := range tree.Tags(w.annotations) {
		if origin.FromSecret.On(u.Tag.Node) {
			continue
		}
		field := tree.FieldOf(u)
		d := &pawlv1.Deployment{
			ReleaseKey: w.lineageOf(field), Cluster: w.cluster(), Family: text.HashID(holder, field),
			Image: lastPart(u.Repository), Name: w.object.ID.Name, File: w.object.At().GetFile(),
			Pinned:   &pawlv1.Pinned{Version: u.Tag.Value(), Digest: u.Digest.Value()},
			Accepted: acceptedIn(w.annotations),
		}
		if u.Tag.Value() != "" {
			d.VersionFile = locatePart(w.object, u.Tag, "tag").spelledIn()
		}
		if u.Digest.Value() != "" {
			d.DigestFile = locatePart(w.object, u.Digest, "digest").spelledIn()
		}
		found = append(found, d)
	}
	return found
}

// DeploymentsOf returns the deployments of an inventory's releases, and of its images that have a policy.
func DeploymentsOf(tip *pawlv1.Inventory) *pawlv1.Deployments {
	found := &pawlv1.Deployments{Clusters: lists.Map(tip.GetClusters(), (*pawlv1.Cluster).GetName)}
	for _, release := range tip.GetReleases() {
		d := releaseDeployment(release)
		d.Pinned = &pawlv1.Pinned{Version: release.GetVersion(), Digest: release.GetDigest()}
		d.VersionFile = release.GetPin().GetFile()
		d.PinId = release.GetPinId()
		found.Deployments = append(found.Deployments, d)
	}
	for _, image := range tip.GetImages() {
		if image.GetWatched() {
			found.Deployments = append(found.Deployments, ImageDeployment(tip, image))
		}
	}
	return found
}

// ImageDeployment returns the deployment of one of an inventory's images.
func ImageDeployment(tip *pawlv1.Inventory, image *pawlv1.Image) *pawlv1.Deployment {
	holder := image.GetKind()
	if image.Release != nil {
		holder = tip.GetReleases()[image.GetRelease()].GetChart()
	}
	return &pawlv1.Deployment{
		ReleaseKey: image.GetLineage(), Cluster: image.GetCluster(), Family: text.HashID(holder, image.GetField()),
		Image: lastPart(image.GetRepository()), Name: image.GetName(), File: image.GetLocation().GetFile(),
		Pinned:   &pawlv1.Pinned{Version: image.GetTag(), Digest: image.GetDigest()},
		Accepted: acceptedIn(image.GetAnnotations()), VersionFile: image.GetPin().GetFile(), PinId: image.GetPinId(),
	}
}

func releaseDeployment(release *pawlv1.Release) *pawlv1.Deployment {
	return &pawlv1.Deployment{
		ReleaseKey: release.GetLineage(), Cluster: release.GetCluster(), Family: release.GetChart(),
		Name: release.GetName(), File: release.GetLocation().GetFile(), Accepted: acceptedIn(release.GetAnnotations()),
	}
}

func lastPart(repository string) string {
	_, name := path.Split(repository)
	return name
}

func acceptedIn(annotations []*pawlv1.Annotation) []string {
	var accepted []string
	for _, a := range annotations {
		if policy.MeaningOf(a.GetKey()).Key == policy.KeyAccept {
			accepted = append(accepted, text.Line(a.GetValue()))
		}
	}
	return accepted
}

// lineageOf is for the image in one of its fields.
func (w *owner) lineageOf(field string) string {
	if w.trail != nil {
		return text.HashID(w.trail.release.GetLineage(), field)
	}
	return text.HashID(w.object.Text("kind"), cmp.Or(w.object.ID.Namespace, "default"), w.object.ID.Name, field)
}
