# SPDX-License-Identifier: GPL-2.0 OR MIT
"""The measurements behind the performance page."""
