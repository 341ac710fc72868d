#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR MIT
"""From arrays to a trained model, its A and B matrices and a rollout. The data are synthetic."""

import hrpinn
import numpy as np

MOTOR = """
step 10 ms
state speed
input volts
"""

# A stand-in for measurements: a motor whose drag grows with the square of its speed.
rig = hrpinn.parse(MOTOR + "speed' = 10 * volts - 2 * speed - 0.05 * speed * abs(speed)")
random = np.random.default_rng(1)
volts = np.repeat(random.uniform(-10, 10, 20), 50)
speed = rig.rollout(0, volts)[:, 0] + random.normal(0, 0.05, len(volts))

# What is known, with a rough gain, and a network for the friction.
plant = hrpinn.parse(
    MOTOR
    + """
parameter gain = 7 trainable
residual friction = network(speed)
speed' = gain * volts - friction
"""
)
trained = plant.train({"volts": volts, "speed": speed}, network=hrpinn.Network(widths=[4]))
model = trained.model
linear = model.linearize(state=[10], inputs=[2.5])
rows = model.rollout(0, inputs=2.5, steps=300)

print("gain:", trained.parameters["gain"])
print("A:", linear.A[0, 0], "B:", linear.B[0, 0])
print("speed after 3 s at 2.5 V:", rows[-1, 0])
