package bus

import (
	"errors"
	"fmt"
	"testing"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestOptionalFailuresAreBoundedAndExpire(t *testing.T) {
	began := time.Unix(1_800_000_000, 0)
	refused := errors.New("refused")
	record := &pawlv1.OptionalFailures{}
	for i := range maxOptionalFailures + 1 {
		failure := repeatFailure(nil, fmt.Sprintf("%02d", i), refused, began.Add(time.Duration(i)*time.Second))
		record.Failures = addFailure(record.GetFailures(), failure)
	}
	if failures := record.GetFailures(); len(failures) != maxOptionalFailures || failures[0].GetSubject() != "01" {
		t.Fatalf("the oldest failure has not made room: %v", failures)
	}

	rest, taken := takeFailure(record.GetFailures(), "05")
	record.Failures = addFailure(rest, repeatFailure(taken, "05", refused, began.Add(20*time.Hour)))
	left := currentFailures(record, began.Add(30*time.Hour))
	if len(left) != 1 || !left[0].GetSince().AsTime().Equal(began.Add(5*time.Second)) {
		t.Errorf("want only the repeated failure, with its first time, got %v", left)
	}
}
