# `make help` lists the targets. Each file in mk/ adds a group of them.

VERSION := 0.1.0
BUILD ?= build
PREFIX ?= /usr/local

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:

include mk/build.mk
include $(filter-out mk/build.mk,$(wildcard mk/*.mk))
