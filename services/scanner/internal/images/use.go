package images

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/secretkey"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// Use is an image as one release or workload has it in one cluster.
type Use struct {
	*AnnotatedImage
	Owner *Owner
	// Message is the image as the inventory lists it. Later steps fill in more of its fields.
	Message *pawlv1.Image
}

// FullName is unique in a fleet.
func (u *Use) FullName() string {
	m := u.Message
	if u.Owner.Release != nil {
		return u.Owner.Release.FullName() + " " + m.GetPath()
	}
	return path.Join(m.GetCluster(), m.GetKind(), m.GetNamespace(), m.GetName()) + " " + m.GetPath()
}

// newUse describes one of an owner's images. defaultsErr is why the chart's defaults were not read, or nil.
func newUse(owner *Owner, image *AnnotatedImage, fieldID string, defaultsErr error) *Use {
	o := owner.Object
	message := &pawlv1.Image{
		Cluster:     owner.Cluster(),
		Kind:        o.Text("kind"),
		Namespace:   o.NamespaceOrDefault(),
		Name:        owner.Name(),
		Location:    o.At(),
		Path:        image.Tag.Path.String(),
		Keys:        lists.Map(image.Tag.Path.Keys(), secretkey.Shorten),
		Repository:  gitops.ShowUnknownVariables(image.Repository),
		Annotations: image.Annotations,
		Lineage:     owner.ReleaseKey(fieldID),
		Field:       fieldID,
	}
	if owner.Release != nil {
		message.Release = new(int32(owner.ReleaseIndex))
		message.Suspended = owner.Release.Message.GetSuspended()
		message.Namespace = owner.Release.Message.GetNamespace()
		message.Tool = owner.Release.Message.GetTool()
	} else {
		message.Tool = release.ToolOf(o)
		suspension := release.SuspensionOf(o)
		message.Suspended = suspension.At
		message.SuspendedBy = suspension.Setting
	}
	if image.PostRenderer > 0 {
		// The images of a kustomization are located by their file alone.
		if len(owner.Release.RenderInput.GetPostRendererFiles()) == 0 {
			message.Path = fmt.Sprintf("postRenderers[%d].kustomize.%s", image.PostRenderer-1, message.GetPath())
		}
		message.Keys = nil
	}
	u := &Use{AnnotatedImage: image, Owner: owner, Message: message}
	unresolved := u.resolveSource(defaultsErr)
	message.Unresolved = cmp.Or(image.invalid, unresolved)
	return u
}

// resolveSource sets the image's source, or returns why it has none.
func (u *Use) resolveSource(defaultsErr error) *pawlv1.Problem {
	const pathsHint = "name the paths in pawl.dev/image-tag.NAME, image-repository.NAME and image-registry.NAME"
	at := u.Owner.Object.At(u.Tag.Node)
	hasUnknownPart := !u.IsWholeReference && slices.ContainsFunc(u.repositoryNodes, gitops.IsUnknown)
	switch {
	case u.ambiguity != "":
		return problem.Error(at, fmt.Sprintf("the image at %s is ambiguous: %s; fix that, or %s",
			u.Message.GetPath(), u.ambiguity, pathsHint))
	case u.Repository == "":
		why := cmp.Or(defaultsErr, errors.New("the chart's defaults have no repository beside the tag"))
		message := fmt.Sprintf("the repository of the tag at %s is not known: %v; set it beside the tag, or %s",
			u.Message.GetPath(), why, pathsHint)
		return problem.Error(at, message)
	case u.Owner.Object.Unit.FailsOnUnsetVariable() && gitops.FirstUnknownVariable(u.Repository) != "":
		return problem.Error(at, fmt.Sprintf("the repository %s has a variable that %s does not set",
			u.Message.GetRepository(), u.Owner.Object.Unit))
	case hasUnknownPart || placeholder.MatchString(u.Repository):
		message := fmt.Sprintf("the repository %s is not known: part of it is a template, a Secret or a variable "+
			"that git does not set; supply a variable with assume in pawl.yaml", u.Message.GetRepository())
		return problem.Error(at, message)
	case u.mayHaveDefaultRegistry && errors.Is(defaultsErr, errDownloadFailed):
		// Assuming Docker Hub until the chart arrives could commit a tag that the real registry lacks.
		u.Message.AwaitsChart = fmt.Sprintf("%s waits for its chart, which may name its registry: %v",
			u.Message.GetRepository(), defaultsErr)
		return nil
	}
	var err error
	u.Message.Source, err = source.ForImage(u.Repository)
	if err != nil {
		return problem.Error(at, err.Error())
	}
	return nil
}
