package grpcclient

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

type listRequest interface {
	proto.Message
	GetPageToken() string
}

// EachPage calls list until it has returned its last page, and gives each page to take. It changes the request's token.
func EachPage[Request listRequest, Page interface{ GetNextPageToken() string }](
	ctx context.Context,
	list func(context.Context, Request, ...grpc.CallOption) (Page, error),
	request Request,
	take func(Page),
) error {
	fields := request.ProtoReflect()
	tokenField := fields.Descriptor().Fields().ByName("page_token")
	token := ""
	for {
		fields.Set(tokenField, protoreflect.ValueOfString(token))
		page, err := list(ctx, request)
		if err != nil {
			return err
		}
		take(page)
		token = page.GetNextPageToken()
		if token == "" {
			return nil
		}
	}
}
