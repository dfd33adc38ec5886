package cluster

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pawl-dev/pawl/internal/text"
)

// Event is a line for kubectl describe.
type Event struct {
	// Key is the same each time it is made.
	Key             string
	Reason, Message string
	IsWarning       bool
	Time            time.Time
}

// Record makes an Event on an object, once.
func (c Cluster) Record(ctx context.Context, r Ref, e Event) error {
	event := &corev1.Event{
		TypeMeta:       metav1.TypeMeta{APIVersion: "v1", Kind: "Event"},
		ObjectMeta:     metav1.ObjectMeta{Namespace: r.Namespace, Name: "pawl." + text.HashID(r.UID, e.Key)},
		InvolvedObject: corev1.ObjectReference{APIVersion: r.APIVersion, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name, UID: types.UID(r.UID)},
		Reason:         e.Reason, Message: text.Cut(e.Message, 1000), Type: corev1.EventTypeNormal, Source: corev1.EventSource{Component: manager},
		FirstTimestamp: metav1.NewTime(e.Time), LastTimestamp: metav1.NewTime(e.Time), Count: 1,
	}
	if e.IsWarning {
		event.Type = corev1.EventTypeWarning
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(event)
	if err != nil {
		return err
	}
	events := c.client.Resource(corev1.SchemeGroupVersion.WithResource("events")).Namespace(r.Namespace)
	if _, err := events.Create(ctx, &unstructured.Unstructured{Object: fields}, metav1.CreateOptions{FieldManager: manager}); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}
