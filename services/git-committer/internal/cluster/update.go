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

// Patch is the updates of one object.
type Patch []*pawlv1.Update

// Patches sorts one cluster's updates by object.
func Patches(updates []*pawlv1.Update) (all []Patch) {
	for _, update := range updates {
		i := slices.IndexFunc(all, func(p Patch) bool { return p[0].GetLive().GetUid() == update.GetLive().GetUid() })
		if i < 0 {
			i = len(all)
			all = append(all, nil)
		}
		all[i] = append(all[i], update)
	}
	return all
}

func (p Patch) ref() Ref {
	o := p[0].GetLive()
	return Ref{o.GetApiVersion(), o.GetKind(), o.GetNamespace(), o.GetName(), o.GetUid()}
}

func (p Patch) shifts() map[string]*pawlv1.VersionChange {
	shifts := map[string]*pawlv1.VersionChange{}
	for _, update := range p {
		for _, shift := range update.GetVersionChanges() {
			shifts[shift.GetField()] = shift
		}
	}
	return shifts
}

func (p Patch) isOn(object metav1.Object) bool {
	last := kubeclient.LastUpdate(object)
	for field, shift := range p.shifts() {
		if !proto.Equal(last[field], shift) {
			return false
		}
	}
	return string(object.GetUID()) == p[0].GetLive().GetUid() && object.GetGeneration() > p[0].GetLive().GetGeneration()
}

// changes returns what the edits change of the manifest that they were judged on.
func (p Patch) changes() ([]operation, error) {
	var edits []*pawlv1.Edit
	for _, update := range p {
		edits = append(edits, update.GetEdits()...)
	}
	edited, err := yamldoc.Apply(p[0].GetLive().GetManifest(), edits)
	if err != nil {
		return nil, err
	}
	before, beforeErr := yaml.YAMLToJSON(p[0].GetLive().GetManifest())
	after, afterErr := yaml.YAMLToJSON(edited)
	return differences("", before, after), errors.Join(beforeErr, afterErr)
}

// check refuses an object that is not as it was judged, or that something would put back.
func (p Patch) check(object metav1.Object) error {
	judged := p[0].GetLive()
	was := &metav1.PartialObjectMetadata{}
	if err := yaml.Unmarshal(judged.GetManifest(), was); err != nil {
		return err
	}
	if owner := kubeclient.Owner(object); owner != "" {
		return &git.RefusedError{Reason: owner + " owns it, and would revert a direct update"}
	}
	if string(object.GetUID()) != judged.GetUid() || object.GetGeneration() != judged.GetGeneration() || !maps.Equal(kubeclient.PolicyAnnotations(object), was.GetAnnotations()) {
		return errors.New("it has changed since it was judged")
	}
	return nil
}

// Has reports whether a patch has been made.
func (c Cluster) Has(ctx context.Context, p Patch) (bool, error) {
	object, err := c.get(ctx, p.ref())
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil && p.isOn(object), err
}

// Apply makes patches that belong together. A server has no transactions, so it is first asked whether it would take them all.
func (c Cluster) Apply(ctx context.Context, patches []Patch) error {
	for _, dryRun := range [][]string{{metav1.DryRunAll}, nil} {
		for _, p := range patches {
			if dryRun != nil && len(patches) == 1 {
				continue
			}
			// The controller's own writes of the status are conflicts too.
			err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return c.apply(ctx, p, dryRun) })
			if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
				err = &git.RefusedError{Reason: err.Error()}
			}
			if err != nil {
				return fmt.Errorf("%s: %w", p.ref(), err)
			}
		}
	}
	return nil
}

func (c Cluster) apply(ctx context.Context, p Patch, dryRun []string) error {
	object, err := c.get(ctx, p.ref())
	if err != nil || p.isOn(object) {
		return err
	}
	if err := p.check(object); err != nil {
		return err
	}
	operations, err := p.changes()
	if err != nil {
		return &git.RefusedError{Reason: err.Error()}
	}
	last := kubeclient.LastUpdate(object)
	maps.Copy(last, p.shifts())
	if object.GetAnnotations() == nil {
		operations = append(operations, operation{"add", "/metadata/annotations", json.RawMessage("{}")})
	}
	// With its resourceVersion, the server refuses it if the object has changed.
	body, err := json.Marshal(append(operations, setText("/metadata/resourceVersion", object.GetResourceVersion()),
		setText("/metadata/annotations/"+pointerEscapes.Replace(kubeclient.LastUpdateAnnotation), kubeclient.FormatLastUpdate(last))))
	if err != nil {
		return err
	}
	return c.patch(ctx, p.ref(), types.JSONPatchType, body, dryRun...)
}
