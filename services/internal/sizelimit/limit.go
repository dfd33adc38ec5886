// Package sizelimit says how large outside input may be, and stops reading what is larger.
package sizelimit

import (
	"fmt"
	"io"
)

// Each is the largest that is taken.
const (
	// Index is in bytes, after decompression.
	Index = 256 << 20
	// Chart is the bytes of all its files, those in its subcharts' archives too.
	Chart = 100 << 20
	// Manifest is the bytes of a file in git, or of a registry's reply.
	Manifest = 16 << 20
	// Tags counts those of one repository, or the versions of one chart.
	Tags = 100_000
)

// ExceededError means that something has too many bytes.
type ExceededError struct {
	// What starts a sentence, as "the index" does.
	What  string
	Bytes int64
}

func (e ExceededError) Error() string {
	return fmt.Sprintf("%s is above the limit of %d MiB", e.What, e.Bytes>>20)
}

// Budget counts bytes against a limit.
type Budget struct {
	What  string
	Bytes int64

	spent int64
}

// Spend returns an ExceededError once the total is above the limit.
func (b *Budget) Spend(bytes int64) error {
	b.spent += min(bytes, b.Bytes+1)
	if b.spent > b.Bytes {
		return ExceededError{b.What, b.Bytes}
	}
	return nil
}

// Spent is the total so far.
func (b *Budget) Spent() int64 { return b.spent }

// Reset forgets what has been spent.
func (b *Budget) Reset() { b.spent = 0 }

// Reader spends what is read. Unlike io.LimitReader, it does not pass off a part as the whole.
func (b *Budget) Reader(source io.Reader) io.Reader { return reader{source, b} }

// Reader is for a budget that nothing else spends.
func Reader(source io.Reader, what string, bytes int64) io.Reader {
	return (&Budget{What: what, Bytes: bytes}).Reader(source)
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
