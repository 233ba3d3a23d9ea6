// Package proto holds Morrow's protobuf definitions and their generated code.
// Only morrow/v1 is for outside programs. The other folders are formats that
// nodes store and exchange.
package proto

//go:generate go -C .. tool -modfile=tools/buf.mod buf generate
