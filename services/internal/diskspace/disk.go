// Package diskspace finds out whether a directory takes writes.
package diskspace

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

const (
	// A disk counts as full once it refuses minimum bytes, and until it takes headroom bytes.
	minimum  = 64 << 10
	headroom = 1 << 20

	probeEvery = time.Second
)

// Error means that a directory takes no writes.
type Error struct {
	Dir string
	Err error
}

func (e *Error) Error() string {
	cause := e.Err
	if errno, isErrno := errors.AsType[syscall.Errno](cause); isErrno {
		cause = errno // the name of a temporary file would only distract
	}
	if IsFull(e.Err) {
		return fmt.Sprintf("the disk that holds %s is full (%v)", e.Dir, cause)
	}
	return fmt.Sprintf("the disk that holds %s takes no writes (%v)", e.Dir, cause)
}

func (e *Error) Unwrap() error { return e.Err }

// IsFull reports whether err comes from a lack of space or of quota.
func IsFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// CheckRoom creates dir if need be, and returns an *Error unless it has room to work in.
func CheckRoom(dir string) error { return probe(dir, headroom) }

// AwaitFault returns an *Error once dir takes no writes, or nil when ctx ends.
func AwaitFault(ctx context.Context, dir string) error {
	for wait(ctx) {
		if err := probe(dir, minimum); err != nil {
			return err
		}
	}
	return nil
}

// AwaitRoom returns once dir has room to work in, or ctx ends.
func AwaitRoom(ctx context.Context, dir string) {
	for wait(ctx) {
		if CheckRoom(dir) == nil {
			return
		}
	}
}

func wait(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(probeEvery):
		return true
	}
}

// probe tries a real write, because a count of free blocks shows neither quotas nor a lack of inodes.
func probe(dir string, size int) error {
	if err := writeAndDiscard(dir, size); err != nil {
		return &Error{Dir: dir, Err: err}
	}
	return nil
}

func writeAndDiscard(dir string, size int) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, ".probe-")
	if err != nil {
		return err
	}
	// Once it has no name, not even a kill leaves it behind. Windows removes only a file that is closed.
	if os.Remove(file.Name()) != nil {
		defer func() { _ = os.Remove(file.Name()) }()
	}
	content := make([]byte, size)
	_, _ = rand.Read(content) // it never fails; a file system that compresses would store no zeros
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
