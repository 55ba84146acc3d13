<?xml version="1.0"?>
<library path=".">
  <class name="Tuning" type="ocp_ros.panel.plugin.TuningPlugin" base_class_type="rqt_gui_py::Plugin">
    <description>Watch and steer the online tuning of a quadcopter, a fleet or your own robot.</description>
    <qtgui>
      <group>
        <label>Robot Tools</label>
        <icon type="theme">folder</icon>
        <statustip>Plugins related to robots.</statustip>
      </group>
      <label>Online tuning</label>
      <icon type="theme">utilities-system-monitor</icon>
      <statustip>Watch and steer the online tuning of a quadcopter, a fleet or your own robot.</statustip>
    </qtgui>
  </class>
</library>
