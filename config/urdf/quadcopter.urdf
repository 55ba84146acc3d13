<?xml version="1.0"?>
<!-- A Crazyflie's shape, to look at: 92 mm between opposite motors. The front rotors are red. -->
<robot name="quadcopter">
  <material name="board"><color rgba="0.15 0.15 0.15 1"/></material>
  <material name="front"><color rgba="0.85 0.2 0.15 0.8"/></material>
  <material name="rear"><color rgba="0.6 0.6 0.6 0.8"/></material>
  <link name="base_link">
    <visual>
      <geometry><box size="0.034 0.028 0.012"/></geometry>
      <material name="board"/>
    </visual>
    <visual>
      <origin rpy="0 0 0.7854"/>
      <geometry><box size="0.092 0.005 0.002"/></geometry>
      <material name="board"/>
    </visual>
    <visual>
      <origin rpy="0 0 -0.7854"/>
      <geometry><box size="0.092 0.005 0.002"/></geometry>
      <material name="board"/>
    </visual>
    <visual>
      <origin xyz="0.0325 0.0325 0.012"/>
      <geometry><cylinder radius="0.0235" length="0.001"/></geometry>
      <material name="front"/>
    </visual>
    <visual>
      <origin xyz="0.0325 -0.0325 0.012"/>
      <geometry><cylinder radius="0.0235" length="0.001"/></geometry>
      <material name="front"/>
    </visual>
    <visual>
      <origin xyz="-0.0325 0.0325 0.012"/>
      <geometry><cylinder radius="0.0235" length="0.001"/></geometry>
      <material name="rear"/>
    </visual>
    <visual>
      <origin xyz="-0.0325 -0.0325 0.012"/>
      <geometry><cylinder radius="0.0235" length="0.001"/></geometry>
      <material name="rear"/>
    </visual>
  </link>
</robot>
