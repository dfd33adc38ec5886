package fetch

import (
	"errors"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// archiveError is a lasting failure of one version, as opposed to a transient error.
type archiveError struct {
	kind    pawlv1.ArchiveError
	message string
}

func (e archiveError) Error() string { return e.message }

// NewMissingError returns an error for something that certainly does not exist.
func NewMissingError(message string) error {
	return archiveError{kind: pawlv1.ArchiveError_ARCHIVE_ERROR_MISSING, message: message}
}

// ErrorKind returns the kind of an error from this package. An error of no known kind counts as transient.
func ErrorKind(err error) pawlv1.ArchiveError {
	if known, isKnown := errors.AsType[archiveError](err); isKnown {
		return known.kind
	}
	return pawlv1.ArchiveError_ARCHIVE_ERROR_TRANSIENT
}
