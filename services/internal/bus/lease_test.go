package bus

import (
	"context"
	"errors"
	"testing"
)

func TestLeaseHasOneHolder(t *testing.T) {
	a, b := openTwoReplicas(t)
	doNothing := func(context.Context) error { return nil }
	must(t, a.withLease(t.Context(), "x", func(ctx context.Context) error {
		if err := b.withLease(ctx, "x", doNothing); !errors.Is(err, errLeaseHeld) {
			t.Errorf("a second holder got %v", err)
		}
		return nil
	}))
	must(t, b.withLease(t.Context(), "x", doNothing))
}

func TestWorkStopsWhenItsLeaseIsTaken(t *testing.T) {
	a, b := openTwoReplicas(t)
	err := a.withLease(t.Context(), "x", func(ctx context.Context) error {
		_, err := b.leases.Put(ctx, "x", nil)
		must(t, err)
		<-ctx.Done()
		return nil
	})
	if !errors.Is(err, errLeaseLost) {
		t.Errorf("got %v", err)
	}
}
