// Package paging cuts API lists into pages. A token names the blob that the list came
// from, so every page is of the same list however the state moves on.
package paging

import (
	"errors"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pawl-dev/pawl/services/internal/bus"
)

const (
	defaultSize = 500
	maxSize     = 2000
)

// Request is the paging part of a list request.
type Request interface {
	GetPageSize() int32
	GetPageToken() string
}

// Page is a place in a list.
type Page struct {
	// Blob is what the list is read from; empty on a first page.
	Blob   string
	Offset int
	Size   int
}

// Parse reads a request's size and token.
func Parse(request Request) (Page, error) {
	page := Page{Size: defaultSize}
	if size := request.GetPageSize(); size > 0 {
		page.Size = min(int(size), maxSize)
	}
	if request.GetPageToken() == "" {
		return page, nil
	}
	blob, number, _ := strings.Cut(request.GetPageToken(), ":")
	offset, err := strconv.ParseUint(number, 10, 48)
	if err != nil {
		return page, status.Error(codes.InvalidArgument, "the page token is not one that Pawl gave")
	}
	page.Blob = blob
	page.Offset = int(offset)
	return page, nil
}

// Token names the page that starts at offset.
func (p Page) Token(offset int) string { return p.Blob + ":" + strconv.Itoa(offset) }

// Next returns the token of the following page of a list of total items, or "".
func (p Page) Next(total int) string {
	if p.Offset+p.Size >= total {
		return ""
	}
	return p.Token(p.Offset + p.Size)
}

// Slice returns the page's share of items, which follow before others in the list.
func Slice[T any](p Page, before int, items []T) []T {
	clamp := func(i int) int { return min(max(i-before, 0), len(items)) }
	return items[clamp(p.Offset):clamp(p.Offset+p.Size)]
}

// Both returns the page's share of a list made of first and then second, and the next token.
func Both[A, B any](p Page, first []A, second []B) ([]A, []B, string) {
	return Slice(p, 0, first), Slice(p, len(first), second), p.Next(len(first) + len(second))
}

// BlobError gives a failure to read a page's blob its gRPC status.
func BlobError(err error) error {
	if errors.Is(err, bus.ErrNoBlob) {
		return status.Error(codes.Aborted, "this list has been replaced; start again from its first page")
	}
	return status.Error(codes.Unavailable, err.Error())
}
