// Package diskspace checks whether a directory can be written, and waits for its disk to fill up or to have room.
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
	// A disk counts as full once it refuses smallProbeBytes, and until it accepts largeProbeBytes.
	smallProbeBytes = 64 << 10
	largeProbeBytes = 1 << 20

	probeInterval = time.Second
)

// Error means that a directory cannot be written.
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

// CheckRoom creates dir if it does not exist, and returns an *Error unless dir has room to work in.
func CheckRoom(dir string) error { return probe(dir, largeProbeBytes) }

// AwaitWriteError blocks until dir cannot be written, and returns an *Error. It returns nil if ctx ends first.
func AwaitWriteError(ctx context.Context, dir string) error {
	for {
		if !waitForNextProbe(ctx) {
			return nil
		}
		if err := probe(dir, smallProbeBytes); err != nil {
			return err
		}
	}
}

// AwaitRoom blocks until dir has room to work in, or ctx ends.
func AwaitRoom(ctx context.Context, dir string) {
	for {
		if !waitForNextProbe(ctx) {
			return
		}
		if err := CheckRoom(dir); err == nil {
			return
		}
	}
}

// waitForNextProbe waits for probeInterval, and returns false if ctx ends first.
func waitForNextProbe(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(probeInterval):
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
	// Unlink the file at once, so that a killed process does not leave it behind. Windows removes only a closed file.
	if err := os.Remove(file.Name()); err != nil {
		defer func() { _ = os.Remove(file.Name()) }()
	}
	// The content is random, because zeros would take no space on a file system that compresses.
	content := make([]byte, size)
	_, _ = rand.Read(content) // it never fails
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
