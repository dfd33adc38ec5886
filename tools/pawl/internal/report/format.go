package report

import (
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
)

// nonNil returns a copy of items that is never nil, so that JSON has [] and not null for an empty list.
func nonNil[T any](items []T) []T { return append([]T{}, items...) }

// firstN returns at most the first n items.
func firstN[T any](items []T, n int) []T { return items[:min(len(items), n)] }

// compactList formats a list for a table cell. It uses no spaces, so that a script can split a row on spaces.
func compactList(items []string) string {
	const shown = 2
	if len(items) <= shown {
		return strings.Join(items, ",")
	}
	return fmt.Sprintf("%s,+%d", strings.Join(items[:shown], ","), len(items)-shown)
}

// toTime converts a timestamp, to whole seconds. A nil timestamp becomes the zero time.
func toTime(timestamp *timestamppb.Timestamp) time.Time {
	if timestamp == nil {
		return time.Time{}
	}
	return timestamp.AsTime().Truncate(time.Second)
}

// formatTime formats t in the local time zone. The zero time is formatted as "".
func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.RFC3339)
}
