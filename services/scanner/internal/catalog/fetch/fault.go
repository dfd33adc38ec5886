package fetch

import (
	"errors"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// faultError is a failure that says something of a version, and not only of the moment.
type faultError struct {
	fault   pawlv1.ArchiveError
	message string
}

func (e faultError) Error() string { return e.message }

// Missing returns an error for what is surely not there.
func Missing(message string) error {
	return faultError{pawlv1.ArchiveError_ARCHIVE_ERROR_MISSING, message}
}

// FaultOf sorts an error. In doubt it is one that may pass.
func FaultOf(err error) pawlv1.ArchiveError {
	if known, isKnown := errors.AsType[faultError](err); isKnown {
		return known.fault
	}
	return pawlv1.ArchiveError_ARCHIVE_ERROR_TRANSIENT
}
