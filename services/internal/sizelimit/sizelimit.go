// Package sizelimit defines how large input from outside may be, and stops reading input that is larger.
package sizelimit

import (
	"fmt"
	"io"
)

// The largest sizes that Pawl accepts.
const (
	// Index limits the bytes of a Helm repository's index, after decompression.
	Index = 256 << 20
	// Chart limits the bytes of all of a chart's files, including the files in its subcharts' archives.
	Chart = 100 << 20
	// Manifest limits the bytes of a file in git, or of a registry's reply.
	Manifest = 16 << 20
	// Tags limits the number of tags of one repository, or of versions of one chart.
	Tags = 100_000
)

// ExceededError means that an input is above its limit.
type ExceededError struct {
	// What names the input at the start of the message, as in "the index".
	What string
	// Bytes is the limit.
	Bytes int64
}

func (e ExceededError) Error() string {
	return fmt.Sprintf("%s is above the limit of %d MiB", e.What, e.Bytes>>20)
}

// Budget counts bytes against a limit.
type Budget struct {
	// What names the input, as in ExceededError.
	What string
	// Bytes is the limit.
	Bytes int64

	spent int64
}

// Spend adds to the total, and returns an ExceededError once the total is above the limit.
func (b *Budget) Spend(bytes int64) error {
	b.spent += min(bytes, b.Bytes+1) // A huge declared size must not overflow the total.
	return b.Err()
}

// Err returns an ExceededError if the total is above the limit.
func (b *Budget) Err() error {
	if b.spent > b.Bytes {
		return ExceededError{What: b.What, Bytes: b.Bytes}
	}
	return nil
}

// Spent returns the total so far.
func (b *Budget) Spent() int64 { return b.spent }

// Reset sets the total back to zero.
func (b *Budget) Reset() { b.spent = 0 }

// Reader returns a reader that spends the bytes that it reads. Above the limit it fails with an ExceededError, whereas
// io.LimitReader would make a truncated input look complete.
func (b *Budget) Reader(source io.Reader) io.Reader {
	return reader{source: source, budget: b}
}

// Reader is like Budget.Reader, with a new budget that only the returned reader spends.
func Reader(source io.Reader, what string, bytes int64) io.Reader {
	budget := &Budget{What: what, Bytes: bytes}
	return budget.Reader(source)
}

type reader struct {
	source io.Reader
	budget *Budget
}

func (r reader) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	if exceeded := r.budget.Spend(int64(n)); exceeded != nil {
		return 0, exceeded
	}
	return n, err
}
