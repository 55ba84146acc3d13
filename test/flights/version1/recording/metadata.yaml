rosbag2_bagfile_information:
  version: 5
  storage_identifier: mcap
  starting_time:
    nanoseconds_since_epoch: 0
  duration:
    nanoseconds: 8900000000
  message_count: 388
  topics_with_message_count:
  - topic_metadata:
      name: /steps
      type: std_msgs/msg/Float64MultiArray
      serialization_format: cdr
      offered_qos_profiles: ''
    message_count: 90
  - topic_metadata:
      name: /updates
      type: std_msgs/msg/Float64MultiArray
      serialization_format: cdr
      offered_qos_profiles: ''
    message_count: 9
  - topic_metadata:
      name: /truth
      type: std_msgs/msg/Float64MultiArray
      serialization_format: cdr
      offered_qos_profiles: ''
    message_count: 90
  - topic_metadata:
      name: /events
      type: rcl_interfaces/msg/Log
      serialization_format: cdr
      offered_qos_profiles: ''
    message_count: 1
  - topic_metadata:
      name: /pose
      type: geometry_msgs/msg/PoseStamped
      serialization_format: cdr
      offered_qos_profiles: ''
    message_count: 90
  - topic_metadata:
      name: /target
      type: geometry_msgs/msg/PoseStamped
      serialization_format: cdr
      offered_qos_profiles: ''
    message_count: 90
  - topic_metadata:
      name: /gains
      type: sensor_msgs/msg/JointState
      serialization_format: cdr
      offered_qos_profiles: ''
    message_count: 18
  compression_format: ''
  compression_mode: ''
  relative_file_paths:
  - recording_0.mcap
  files:
  - path: recording_0.mcap
    starting_time:
      nanoseconds_since_epoch: 0
    duration:
      nanoseconds: 8900000000
    message_count: 388
