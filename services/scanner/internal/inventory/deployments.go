package inventory

import (
	"cmp"
	"context"
	"errors"
	"path"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/scanner/internal/images"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/pin"
)

// Deployments returns the versions that each cluster gets from an old tree, under the current policy. It runs no
// trials and fetches no charts.
func (r *Reader) Deployments(ctx context.Context, tree git.Tree, current *policy.File) (*pawlv1.Deployments, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	opened, err := r.openOldTree(tree, current)
	if err != nil {
		return nil, err
	}
	if current != nil && !r.isEntangled && r.needsBatches(opened, selection{names: opened.isEntry}) {
		found, err := r.deploymentsInBatches(ctx, opened)
		if !errors.Is(err, errNeedsWholeRead) {
			return found, cmp.Or(err, opened.repository.Snapshot.Err())
		}
		r.isEntangled = true
		r.oldBatches = nil
		opened, err = r.openOldTree(tree, current)
		if err != nil {
			return nil, err
		}
	}
	opened.repository.Live = r.liveClusters(everyCluster, noObjects)
	if current == nil {
		opened.repository.Live = r.liveInputs(everyCluster)
	}
	fleet, err := opened.layout.Build(ctx, &r.builds, opened.repository, everyCluster)
	if err != nil {
		return nil, err
	}
	found := r.builderOf(fleet, opened.policyFile).deployments().joined()
	r.pruneCaches()
	return found, opened.repository.Snapshot.Err()
}

// deploymentLists is a tree's deployments, by what they are of.
type deploymentLists [3]*pawlv1.Deployments

// These are the indexes of a deploymentLists.
const (
	ofCharts = iota
	ofWorkloadImages
	ofReleaseImages
)

func newDeploymentLists() deploymentLists { return deploymentLists{{}, {}, {}} }

func (l deploymentLists) joined() *pawlv1.Deployments {
	joined := &pawlv1.Deployments{}
	for _, list := range l {
		joined.Deployments = append(joined.Deployments, list.GetDeployments()...)
		joined.Clusters = append(joined.Clusters, list.GetClusters()...)
	}
	joined.Clusters = lists.Set(joined.GetClusters())
	return joined
}

func (b *builder) deployments() deploymentLists {
	found := newDeploymentLists()
	finder := b.pinFinder()
	for _, resolved := range b.releases {
		if resolved.Version == nil {
			continue
		}
		version, digest := finder.TraceRelease(resolved)
		d := releaseDeployment(resolved.Message)
		d.Pinned = &pawlv1.Pinned{Version: version.Text, Digest: digest.Text}
		d.VersionFile = version.LiteralFile()
		d.VersionLine = version.Line()
		d.DigestFile = digest.LiteralFile()
		found[ofCharts].Deployments = append(found[ofCharts].Deployments, d)
	}
	addImages := func(list *pawlv1.Deployments, owners []*images.Owner) {
		for _, owner := range owners {
			list.Deployments = append(list.Deployments, imageDeployments(owner)...)
		}
		list.Clusters = lists.Set(lists.Map(owners, (*images.Owner).Cluster))
	}
	addImages(found[ofWorkloadImages], images.WorkloadOwners(b.fleet))
	addImages(found[ofReleaseImages], images.ReleaseOwners(b.releases))
	return found
}

// openOldTree finds the layout of a tree from the repository's history. If current is nil, the tree's own policy
// applies.
func (r *Reader) openOldTree(tree git.Tree, current *policy.File) (*openedTree, error) {
	repository, err := r.openRepository(tree)
	if err != nil {
		return nil, err
	}
	opened := &openedTree{repository: repository}
	if current == nil {
		opened.repository, opened.policyFile, err = withPolicy(repository)
	} else {
		opened.repository.Policy = policyForOldTree(current, repository.Snapshot)
	}
	if err != nil {
		return nil, err
	}
	opened.inputs = newReadInputs(opened.repository, r.observed)
	r.findLayout(opened, nil)
	return opened, nil
}

// imageDeployments returns a deployment for everything in a release or a workload that might be an image's tag.
func imageDeployments(owner *images.Owner) []*pawlv1.Deployment {
	tree := owner.Tree()
	if tree == nil {
		return nil
	}
	o := owner.Object
	chartOrKind := o.Text("kind")
	if owner.Release != nil {
		chartOrKind = owner.Release.Message.GetChart()
	}
	var found []*pawlv1.Deployment
	for _, image := range tree.Tags(owner.Annotations) {
		if origin.FromSecret.IsSetOn(image.Tag.Node) {
			continue
		}
		fieldID := tree.FieldID(image)
		d := &pawlv1.Deployment{
			ReleaseKey: owner.ReleaseKey(fieldID),
			Cluster:    owner.Cluster(),
			Family:     text.HashID(chartOrKind, fieldID),
			Image:      lastSegment(image.Repository),
			Name:       owner.Name(),
			File:       o.At().GetFile(),
			Pinned:     &pawlv1.Pinned{Version: image.Tag.Value(), Digest: image.Digest.Value()},
			Accepted:   acceptedValues(owner.Annotations),
		}
		if image.Tag.Value() != "" {
			tag := pin.TraceTag(o, image.Tag)
			d.VersionFile = tag.LiteralFile()
			d.VersionLine = tag.Line()
		}
		if image.Digest.Value() != "" {
			digest := pin.TraceDigest(o, image.Digest)
			d.DigestFile = digest.LiteralFile()
		}
		found = append(found, d)
	}
	return found
}

// DeploymentsIn returns the deployments of some clusters' releases, and of their images that have a policy. The result
// names all the inventory's clusters.
func DeploymentsIn(tip *pawlv1.Inventory, isWanted func(cluster string) bool) *pawlv1.Deployments {
	found := &pawlv1.Deployments{Clusters: lists.Map(tip.GetClusters(), (*pawlv1.Cluster).GetName)}
	for _, r := range tip.GetReleases() {
		if isWanted(r.GetCluster()) {
			found.Deployments = append(found.Deployments, ChartDeployment(r))
		}
	}
	for _, image := range tip.GetImages() {
		if image.GetWatched() && isWanted(image.GetCluster()) {
			found.Deployments = append(found.Deployments, ImageDeployment(tip, image))
		}
	}
	return found
}

// ChartDeployment returns the deployment of one of an inventory's releases.
func ChartDeployment(r *pawlv1.Release) *pawlv1.Deployment {
	d := releaseDeployment(r)
	d.Pinned = &pawlv1.Pinned{Version: r.GetVersion(), Digest: r.GetDigest()}
	d.VersionFile = r.GetPin().GetFile()
	d.PinId = r.GetPinId()
	return d
}

// ImageDeployment returns the deployment of one of an inventory's images.
func ImageDeployment(tip *pawlv1.Inventory, image *pawlv1.Image) *pawlv1.Deployment {
	chartOrKind := image.GetKind()
	if image.Release != nil {
		chartOrKind = tip.GetReleases()[image.GetRelease()].GetChart()
	}
	return &pawlv1.Deployment{
		ReleaseKey:  image.GetLineage(),
		Cluster:     image.GetCluster(),
		Family:      text.HashID(chartOrKind, image.GetField()),
		Image:       lastSegment(image.GetRepository()),
		Name:        image.GetName(),
		File:        image.GetLocation().GetFile(),
		Pinned:      &pawlv1.Pinned{Version: image.GetTag(), Digest: image.GetDigest()},
		Accepted:    acceptedValues(image.GetAnnotations()),
		VersionFile: image.GetPin().GetFile(),
		PinId:       image.GetPinId(),
	}
}

// releaseDeployment returns a release's deployment, without its version.
func releaseDeployment(r *pawlv1.Release) *pawlv1.Deployment {
	return &pawlv1.Deployment{
		ReleaseKey: r.GetLineage(),
		Cluster:    r.GetCluster(),
		Family:     r.GetChart(),
		Name:       r.GetName(),
		File:       r.GetLocation().GetFile(),
		Accepted:   acceptedValues(r.GetAnnotations()),
	}
}

func lastSegment(repository string) string {
	_, name := path.Split(repository)
	return name
}

// acceptedValues returns the values of the accept annotations.
func acceptedValues(annotations []*pawlv1.Annotation) []string {
	var accepted []string
	for _, a := range annotations {
		if policy.MeaningOf(a.GetKey()).Key == policy.KeyAccept {
			accepted = append(accepted, text.Line(a.GetValue()))
		}
	}
	return accepted
}
