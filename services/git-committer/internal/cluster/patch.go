package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/yaml"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/kubeclient"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// Patch is the direct updates of one object. It is never empty.
type Patch []*pawlv1.Update

// GroupByObject returns a patch for each object that one cluster's updates change.
func GroupByObject(updates []*pawlv1.Update) []Patch {
	var patches []Patch
	for _, update := range updates {
		i := slices.IndexFunc(patches, func(p Patch) bool { return p.original().GetUid() == update.GetLive().GetUid() })
		if i < 0 {
			i = len(patches)
			patches = append(patches, nil)
		}
		patches[i] = append(patches[i], update)
	}
	return patches
}

// original returns the object as it was when the updates were decided.
func (p Patch) original() *pawlv1.LiveObject { return p[0].GetLive() }

func (p Patch) ref() Ref {
	original := p.original()
	return Ref{
		APIVersion: original.GetApiVersion(),
		Kind:       original.GetKind(),
		Namespace:  original.GetNamespace(),
		Name:       original.GetName(),
		UID:        original.GetUid(),
	}
}

// versionChanges returns what the patch records in the object's last-update annotation, by field.
func (p Patch) versionChanges() map[string]*pawlv1.VersionChange {
	changes := map[string]*pawlv1.VersionChange{}
	for _, update := range p {
		for _, change := range update.GetVersionChanges() {
			changes[change.GetField()] = change
		}
	}
	return changes
}

// isAppliedTo reports whether object is a later generation of the original, and records the patch's version changes.
func (p Patch) isAppliedTo(object metav1.Object) bool {
	recorded := kubeclient.LastUpdate(object)
	for field, change := range p.versionChanges() {
		if !proto.Equal(recorded[field], change) {
			return false
		}
	}
	original := p.original()
	return string(object.GetUID()) == original.GetUid() && object.GetGeneration() > original.GetGeneration()
}

// checkPatchable returns an error if object has changed since the updates were decided, or if it has an owner that
// would revert the patch.
func (p Patch) checkPatchable(object metav1.Object) error {
	original := p.original()
	originalMeta := &metav1.PartialObjectMetadata{}
	if err := yaml.Unmarshal(original.GetManifest(), originalMeta); err != nil {
		return err
	}
	if owner := kubeclient.Owner(object); owner != "" {
		return &git.RefusedError{Reason: owner + " owns it, and would revert a direct update"}
	}
	hasSameSpec := string(object.GetUID()) == original.GetUid() && object.GetGeneration() == original.GetGeneration()
	hasSamePolicy := maps.Equal(kubeclient.PolicyAnnotations(object), originalMeta.GetAnnotations())
	if !hasSameSpec || !hasSamePolicy {
		return errors.New("it has changed since the update was decided")
	}
	return nil
}

// editOperations returns the operations that make the updates' edits to the original manifest.
func (p Patch) editOperations() ([]operation, error) {
	var edits []*pawlv1.Edit
	for _, update := range p {
		edits = append(edits, update.GetEdits()...)
	}
	manifest := p.original().GetManifest()
	edited, err := yamldoc.Apply(manifest, edits)
	if err != nil {
		return nil, err
	}
	before, beforeErr := yaml.YAMLToJSON(manifest)
	after, afterErr := yaml.YAMLToJSON(edited)
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return nil, err
	}
	return diffJSON("", before, after), nil
}

// jsonPatch returns the JSON patch that makes the edits to object and records them in its last-update annotation.
func (p Patch) jsonPatch(object metav1.Object) ([]byte, error) {
	operations, err := p.editOperations()
	if err != nil {
		return nil, &git.RefusedError{Reason: err.Error()}
	}
	const annotationsPath = "/metadata/annotations"
	if object.GetAnnotations() == nil {
		operations = append(operations, operation{Op: "add", Path: annotationsPath, Value: json.RawMessage("{}")})
	}
	lastUpdate := kubeclient.LastUpdate(object)
	maps.Copy(lastUpdate, p.versionChanges())
	lastUpdatePath := annotationsPath + "/" + pointerEscaper.Replace(kubeclient.LastUpdateAnnotation)
	operations = append(operations,
		// The resource version makes the API server refuse the patch if the object has changed since it was read.
		setString("/metadata/resourceVersion", object.GetResourceVersion()),
		setString(lastUpdatePath, kubeclient.FormatLastUpdate(lastUpdate)),
	)
	return json.Marshal(operations)
}

// IsApplied reports whether a patch has been applied.
func (c Client) IsApplied(ctx context.Context, p Patch) (bool, error) {
	object, err := c.get(ctx, p.ref())
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return p.isAppliedTo(object), nil
}

// Apply applies patches that belong together, and skips any patch that has been applied already. The API server has no
// transactions, so several patches are first sent as a dry run, to learn whether it would accept them all.
func (c Client) Apply(ctx context.Context, patches []Patch) error {
	if len(patches) > 1 {
		if err := c.applyAll(ctx, patches, metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}); err != nil {
			return err
		}
	}
	return c.applyAll(ctx, patches, metav1.PatchOptions{})
}

func (c Client) applyAll(ctx context.Context, patches []Patch, options metav1.PatchOptions) error {
	for _, p := range patches {
		// A conflict is retried, because it may come from Flux merely writing the object's status.
		err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return c.applyOne(ctx, p, options) })
		if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
			err = &git.RefusedError{Reason: err.Error()}
		}
		if err != nil {
			return fmt.Errorf("%s: %w", p.ref(), err)
		}
	}
	return nil
}

func (c Client) applyOne(ctx context.Context, p Patch, options metav1.PatchOptions) error {
	object, err := c.get(ctx, p.ref())
	if err != nil {
		return err
	}
	if p.isAppliedTo(object) {
		return nil
	}
	if err := p.checkPatchable(object); err != nil {
		return err
	}
	data, err := p.jsonPatch(object)
	if err != nil {
		return err
	}
	return c.patch(ctx, p.ref(), types.JSONPatchType, data, options)
}
