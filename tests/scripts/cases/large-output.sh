#!/bin/bash
seq 400000
