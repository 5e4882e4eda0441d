package config

import (
	"errors"
	"strings"
)

// CheckParameters says what is wrong with the parameters of an opaque config.
// They are one line of JSON by now, whatever their author wrote, so the error
// names no line.
func CheckParameters(data []byte) error {
	if _, err := DecodeClaim(data); err != nil {
		return errors.New(strings.ReplaceAll(err.Error(), "line 1: ", ""))
	}
	return nil
}
