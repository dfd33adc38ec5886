// Package logging makes the logger of a program that keeps running.
package logging

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/spf13/pflag"
	"go.opentelemetry.io/otel/trace"

	"github.com/pawl-dev/pawl/internal/redact"
)

// Settings are as they were typed.
type Settings struct{ format, level string }

// AddFlags lets flags, and failing those variables, set them.
func (s *Settings) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.format, "log-format", "", "the `format` of logs: text or json (default $PAWL_LOG_FORMAT, else text)")
	flags.StringVar(&s.level, "log-level", "", "the least `level` that is logged: debug, info, warn or error (default $PAWL_LOG_LEVEL, else info)")
}

// New returns a logger whose lines name the trace that they belong to.
func (s *Settings) New(w io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if written := cmp.Or(s.level, os.Getenv("PAWL_LOG_LEVEL"), "info"); level.UnmarshalText([]byte(written)) != nil {
		return nil, fmt.Errorf("the log level %q is not debug, info, warn or error", written)
	}
	options := &slog.HandlerOptions{Level: level, ReplaceAttr: withoutCredentials}
	switch format := cmp.Or(s.format, os.Getenv("PAWL_LOG_FORMAT"), "text"); format {
	case "text":
		return slog.New(traced{slog.NewTextHandler(w, options)}), nil
	case "json":
		return slog.New(traced{slog.NewJSONHandler(w, options)}), nil
	default:
		return nil, fmt.Errorf("the log format %q is not text or json", format)
	}
}

// withoutCredentials redacts the URLs in a line's texts and errors.
func withoutCredentials(_ []string, attr slog.Attr) slog.Attr {
	switch value := attr.Value.Any().(type) {
	case string:
		return slog.String(attr.Key, redact.Text(value))
	case error:
		return slog.String(attr.Key, redact.Text(value.Error()))
	}
	return attr
}

type traced struct{ slog.Handler }

func (t traced) Handle(ctx context.Context, record slog.Record) error {
	if span := trace.SpanContextFromContext(ctx); span.IsValid() {
		record = record.Clone()
		record.AddAttrs(slog.String("trace_id", span.TraceID().String()), slog.String("span_id", span.SpanID().String()))
	}
	return t.Handler.Handle(ctx, record)
}

func (t traced) WithAttrs(attrs []slog.Attr) slog.Handler { return traced{t.Handler.WithAttrs(attrs)} }

func (t traced) WithGroup(name string) slog.Handler { return traced{t.Handler.WithGroup(name)} }
