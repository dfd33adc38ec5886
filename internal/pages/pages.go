// Package pages reads a list of the API to its end.
package pages

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/pawl-dev/pawl/pkg/client"
)

type request interface {
	proto.Message
	GetPageToken() string
}

// EachPage passes on every page that list gives for the request, whose token it sets.
func EachPage[Request request, Page interface{ GetNextPageToken() string }](
	ctx context.Context, list func(context.Context, Request, ...grpc.CallOption) (Page, error), asked Request, take func(Page),
) error {
	fields := asked.ProtoReflect()
	for page, err := range client.Pages(func(token string) (Page, error) {
		fields.Set(fields.Descriptor().Fields().ByName("page_token"), protoreflect.ValueOfString(token))
		return list(ctx, asked)
	}) {
		if err != nil {
			return err
		}
		take(page)
	}
	return nil
}
