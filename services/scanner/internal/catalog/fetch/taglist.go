package fetch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/sizelimit"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

const (
	// maxIdlePages is how many pages of tags in a row may have no new tag. Such pages are legitimate, because a
	// registry may filter a page after it has cut the list into pages.
	maxIdlePages = 100
	// pageSize is the largest page of tags that ECR accepts.
	pageSize = 1000

	tagListPath = "/tags/list"
)

var nextLink = regexp.MustCompile(`<([^>]+)>[^<]*rel="?next\b`)

// tagPage is one reply to a request for tags.
type tagPage struct {
	tags []string
	// next is the URL in the Link header, or "".
	next string
	// hasNewTag is true if no earlier page had one of the tags.
	hasNewTag bool
}

// rejectedQueryError means that a registry does not accept the parameters of a request for tags.
type rejectedQueryError struct{ error }

func (e rejectedQueryError) Unwrap() error { return e.error }

func isRejectedQuery(err error) bool {
	_, isRejected := errors.AsType[rejectedQueryError](err)
	return isRejected
}

// tagReader collects the tags of one repository from their pages.
type tagReader struct {
	registry *registryClient
	tags     map[string]bool
}

// readAllTags returns the tags, sorted. It fails unless it can read every page, because part of the list must not
// be mistaken for all of it.
func (r *registryClient) readAllTags(ctx context.Context) ([]string, error) {
	reader := tagReader{registry: r, tags: map[string]bool{}}
	first, err := reader.readPage(ctx, reader.pageURL(pageSize, ""))
	if err != nil {
		return nil, err
	}
	if first.next == "" && r.fetcher.pageSizes.mayBeCutOff(r.repository, len(first.tags)) {
		err = reader.readAfter(ctx, first)
	} else {
		err = reader.followLinks(ctx, first)
	}
	if err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(reader.tags)), nil
}

// pageURL returns the URL of up to n tags that follow the tag last. It leaves out a parameter that is 0 or "".
func (t tagReader) pageURL(n int, last string) string {
	query := url.Values{}
	if n > 0 {
		query.Set("n", strconv.Itoa(n))
	}
	if last != "" {
		query.Set("last", last)
	}
	return (&url.URL{Path: t.registry.base.Path + tagListPath, RawQuery: query.Encode()}).String()
}

// followLinks reads the pages after page, for as long as each has a Link.
func (t tagReader) followLinks(ctx context.Context, page tagPage) error {
	visited := map[string]bool{}
	idlePages := 0
	for page.next != "" {
		if visited[page.next] {
			return errors.New("the registry's pages of tags form a loop")
		}
		visited[page.next] = true
		var err error
		page, err = t.readPage(ctx, page.next)
		if err != nil {
			return err
		}
		idlePages++
		if page.hasNewTag {
			idlePages = 0
		}
		if idlePages > maxIdlePages {
			const format = "%s sent more than %d pages in a row with no new tag"
			return fmt.Errorf(format, t.registry.repository, maxIdlePages)
		}
	}
	return nil
}

// readAfter reads the pages after the first from a registry that sends no Link, by naming the last tag of each page.
func (t tagReader) readAfter(ctx context.Context, first tagPage) error {
	page := first
	for page.next == "" && len(page.tags) >= len(first.tags) {
		var err error
		page, err = t.readPage(ctx, t.pageURL(pageSize, page.tags[len(page.tags)-1]))
		hasOnlyFirstPage := len(t.tags) <= len(first.tags)
		isRepeat := len(page.tags) > 1 && !page.hasNewTag
		switch {
		case hasOnlyFirstPage && (isRejectedQuery(err) || (err == nil && isRepeat)):
			return t.readWithoutLast(ctx, first)
		case err != nil:
			return err
		case !page.hasNewTag:
			return t.followLinks(ctx, page)
		}
	}
	return t.followLinks(ctx, page)
}

// readWithoutLast reads the rest of the tags from a registry that ignores or rejects the parameter last. If the first
// page has the size that Pawl asked for, it asks for all the tags at once.
func (t tagReader) readWithoutLast(ctx context.Context, first tagPage) error {
	if len(first.tags) != pageSize {
		return nil
	}
	page, err := t.readPage(ctx, t.pageURL(sizelimit.Tags+1, ""))
	if isRejectedQuery(err) {
		page, err = t.readPage(ctx, t.pageURL(0, ""))
	}
	if err != nil {
		return err
	}
	if page.next == "" && len(page.tags) < pageSize {
		return fmt.Errorf("%s lists %d tags, and offers no way to read any more", t.registry.repository, pageSize)
	}
	return t.followLinks(ctx, page)
}

// readPage reads a page, and adds its tags to t.tags.
func (t tagReader) readPage(ctx context.Context, address string) (tagPage, error) {
	response, err := t.registry.sendAuthorized(ctx, http.MethodGet, address, "application/json")
	if err != nil {
		return tagPage{}, err
	}
	defer drainAndClose(response)
	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusUnprocessableEntity:
		return tagPage{}, rejectedQueryError{t.registry.refusal(response)}
	default:
		return tagPage{}, t.registry.refusal(response)
	}
	page, err := parseTagPage(response)
	if err != nil {
		return tagPage{}, err
	}
	before := len(t.tags)
	for _, tag := range page.tags {
		t.tags[tag] = true
		if len(t.tags) > sizelimit.Tags {
			return tagPage{}, fmt.Errorf("%s has more than the limit of %d tags", t.registry.repository, sizelimit.Tags)
		}
	}
	page.hasNewTag = len(t.tags) > before
	return page, nil
}

func parseTagPage(response *http.Response) (tagPage, error) {
	content, err := readLimited(response, sizelimit.Manifest)
	if err != nil {
		return tagPage{}, err
	}
	var list struct {
		Tags []string `json:"tags"`
	}
	if err := json.Unmarshal(content, &list); err != nil {
		return tagPage{}, fmt.Errorf("%s: not a list of tags: %w", weburl.Display(response.Request.URL), err)
	}
	link := nextLink.FindStringSubmatch(strings.Join(response.Header.Values("Link"), ","))
	if link == nil {
		return tagPage{tags: list.Tags}, nil
	}
	next, err := resolveLink(response.Request.URL, link[1])
	return tagPage{tags: list.Tags, next: next}, err
}

// resolveLink returns the URL of the page after current. A proxy that serves another registry under a prefix may pass
// on that registry's link, which lacks the prefix and so names another repository. Only its query is used then.
func resolveLink(current *url.URL, link string) (string, error) {
	next, err := current.Parse(link)
	if err != nil {
		return "", fmt.Errorf("the link to the next page of tags is invalid: %w", weburl.Cause(err))
	}
	linkedPath := strings.TrimPrefix(next.Path, "/v2")
	lacksPrefix := next.Path != current.Path &&
		strings.HasSuffix(linkedPath, tagListPath) &&
		strings.HasSuffix(current.Path, linkedPath)
	if lacksPrefix {
		samePath := *current
		samePath.RawQuery = next.RawQuery
		return samePath.String(), nil
	}
	return next.String(), nil
}
