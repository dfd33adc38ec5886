// Package paging splits the lists that the API returns into pages. A page token names the blob that the list came
// from, so all pages come from the same list, even if the state changes between requests.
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

// Page is the part of a list that a request asks for.
type Page struct {
	// Blob is the id of the blob that the list is read from. Parse leaves it empty for a first page, and the caller
	// then sets it.
	Blob   string
	Offset int
	Size   int
}

// Parse returns the page that a request asks for. Its error has a gRPC status.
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

// Token returns the token of the page that starts at offset in the same list.
func (p Page) Token(offset int) string { return p.Blob + ":" + strconv.Itoa(offset) }

// Next returns the token of the following page in a list of total items, or "" if p is the last page.
func (p Page) Next(total int) string {
	if p.Offset+p.Size >= total {
		return ""
	}
	return p.Token(p.Offset + p.Size)
}

// Slice returns the items that are on the page. The list may have several parts, and start is the offset of items[0]
// in the whole list.
func Slice[T any](p Page, start int, items []T) []T {
	index := func(offset int) int { return min(max(offset-start, 0), len(items)) }
	return items[index(p.Offset):index(p.Offset+p.Size)]
}

// SliceBoth pages a list that consists of first and then second. It returns the items of each part that are
// on the page, and the token of the following page.
func SliceBoth[A, B any](p Page, first []A, second []B) ([]A, []B, string) {
	return Slice(p, 0, first), Slice(p, len(first), second), p.Next(len(first) + len(second))
}

// BlobError converts an error from reading a page's blob to a gRPC status.
func BlobError(err error) error {
	if errors.Is(err, bus.ErrNoBlob) {
		return status.Error(codes.Aborted, "this list has been replaced; start again from its first page")
	}
	return status.Error(codes.Unavailable, err.Error())
}
