package grpcclient

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// listRequest is a request with a page_token field.
type listRequest interface {
	proto.Message
	GetPageToken() string
}

// EachPage calls list for each page of a list, from the first to the last, and passes each page to handle.
// It overwrites the page token of request.
func EachPage[Request listRequest, Page interface{ GetNextPageToken() string }](
	ctx context.Context,
	list func(context.Context, Request, ...grpc.CallOption) (Page, error),
	request Request,
	handle func(Page),
) error {
	message := request.ProtoReflect()
	tokenField := message.Descriptor().Fields().ByName("page_token")
	token := ""
	for {
		message.Set(tokenField, protoreflect.ValueOfString(token))
		page, err := list(ctx, request)
		if err != nil {
			return err
		}
		handle(page)
		token = page.GetNextPageToken()
		if token == "" {
			return nil
		}
	}
}
