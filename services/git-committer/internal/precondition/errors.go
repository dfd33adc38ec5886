package precondition

import "errors"

// StaleError means that something a change depends on is no longer as it was when the change was decided.
type StaleError struct{ Reason string }

func (e *StaleError) Error() string { return e.Reason }

// IsStale reports whether err is or wraps a StaleError.
func IsStale(err error) bool {
	_, isStale := errors.AsType[*StaleError](err)
	return isStale
}

// BusError is a failure of the bus. It says nothing about git or the forge, so it is not recorded as a failed write.
// The job returns it instead, and is then run again.
type BusError struct{ Err error }

func (e BusError) Error() string { return e.Err.Error() }
func (e BusError) Unwrap() error { return e.Err }

// IsBusError reports whether err is or wraps a BusError.
func IsBusError(err error) bool {
	_, isBusError := errors.AsType[BusError](err)
	return isBusError
}
