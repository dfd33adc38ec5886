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

const maxEventMessageLength = 1000

// Event is a Kubernetes Event, which kubectl describe shows.
type Event struct {
	// Key identifies the event. An object gets at most one Event for each key.
	Key             string
	Reason, Message string
	IsWarning       bool
	Time            time.Time
}

// RecordEvent creates an Event for an object, unless the Event exists already.
func (c Client) RecordEvent(ctx context.Context, ref Ref, event Event) error {
	eventType := corev1.EventTypeNormal
	if event.IsWarning {
		eventType = corev1.EventTypeWarning
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&corev1.Event{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Event"},
		ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: "pawl." + text.HashID(ref.UID, event.Key)},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: ref.APIVersion,
			Kind:       ref.Kind,
			Namespace:  ref.Namespace,
			Name:       ref.Name,
			UID:        types.UID(ref.UID),
		},
		Type:           eventType,
		Reason:         event.Reason,
		Message:        text.Cut(event.Message, maxEventMessageLength),
		Source:         corev1.EventSource{Component: fieldManager},
		FirstTimestamp: metav1.NewTime(event.Time),
		LastTimestamp:  metav1.NewTime(event.Time),
		Count:          1,
	})
	if err != nil {
		return err
	}
	events := c.dynamic.Resource(corev1.SchemeGroupVersion.WithResource("events")).Namespace(ref.Namespace)
	object := &unstructured.Unstructured{Object: fields}
	_, err = events.Create(ctx, object, metav1.CreateOptions{FieldManager: fieldManager})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
